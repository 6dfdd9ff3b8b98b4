package journeys

import (
	"fmt"

	"codex-adapter/test/fake"
)

// tinyJinja refuses a late system message, as the templates of many real models do.
const tinyJinja = `{% if tools %}<|im_start|>system
{% for tool in tools %}{{ tool | tojson }}{% endfor %}<|im_end|>
{% endif %}{% for message in messages %}
{%- if message.role == "system" and loop.index0 > 0 %}{{ raise_exception("a system message came late") }}{% endif -%}
<|im_start|>{{ message.role + "\n" }}
{%- if message.reasoning_content %}<think>{{ message.reasoning_content }}</think>{% endif %}{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% for message in messages %}{% if message.role == "tool" %}` + fake.Tally + `{% endif %}{% endfor %}
{%- if not tools and messages[-1].content | length > 200 %}` + fake.SummaryCue + `{% endif %}{% endif %}`

// tinyModelfile gives Ollama the same template in its own language.
const tinyModelfile = `FROM ./tiny.gguf
TEMPLATE """{{ if .Tools }}<|im_start|>system
{{ range .Tools }}{{ .Function }}{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
{{ range .Messages }}{{ if eq .Role "tool" }}` + fake.Tally + `{{ end }}{{ end }}{{ if not .Tools }}` + fake.SummaryCue + `{{ end }}"""
`

func tinyCall(name, arguments string) string {
	return fmt.Sprintf("<tool_call>\n{\"name\": %q, \"arguments\": %s}\n</tool_call>", name, arguments)
}

// tinyModel returns a GGUF file whose model says replies[n] to a history with n tool results.
func tinyModel(replies ...string) string { return fake.TinyModel(tinyJinja, replies...) }
