package dialect

// namedWindow finds the window, in tokens, in the wordings of an overflow that state one. A limit in bytes or characters
// is not among them. Neither is a figure such as "128k" or "32,768", which has too few digits in a row.
var namedWindow = anyOf(
	`(?:context|prompt|model|allowed input) length (?:is|of) (?:only )?(\d{4,})`, // OpenAI, vLLM, OpenRouter, xAI
	`tokens > (\d{4,}) maximum`, `\d+ \+ \d+ > (\d{4,})`, // Anthropic
	`maximum allowed length \((\d{4,}) tokens\)`,      // SGLang
	`context size \((\d{4,}) tokens\)`,                // llama.cpp
	`number of tokens allowed \((\d{4,})\)`,           // Gemini
	`model token limit:? (\d{4,})`,                    // Moonshot
	`range of input length should be \[1, ?(\d{4,})]`, // Alibaba
	`tokens?\b.{0,30}exceeds? (?:the )?(?:configured )?limit of (\d{4,})`,
	`must have less than (\d{4,}) tokens`, `max_new_tokens. must be <= (\d{4,})`, // Hugging Face
)
