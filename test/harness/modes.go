package harness

import (
	"encoding/json"

	"github.com/tidwall/gjson"
)

// BeginPlan starts a turn in plan mode.
func (th *Thread) BeginPlan(prompt string) {
	th.server.t.Helper()
	th.turnID = th.server.Request("turn/start", Params{
		"threadId": th.ID, "input": []Params{{"type": "text", "text": prompt}},
		"collaborationMode": Params{"mode": "plan", "settings": Params{"model": th.Model}},
	}).Get("turn.id").Str
}

// AnswerQuestion waits until the turn asks the user a question, gives this answer, and returns the question's text.
func (th *Thread) AnswerQuestion(answer string) string {
	a := th.server
	a.t.Helper()
	asked := a.await("Codex asks the user", th.from, func(m gjson.Result) bool { return m.Get("method").Str == "item/tool/requestUserInput" })
	question := asked.Get("params.questions.0")
	answers := Params{question.Get("id").Str: Params{"answers": []string{answer}}}
	must(a.t, json.NewEncoder(a.input).Encode(Params{"id": asked.Get("id").Value(), "result": Params{"answers": answers}}))
	return question.Get("question").Str
}

// SetGoal does what /goal does. Codex then starts one turn after another, until the goal has ended.
func (th *Thread) SetGoal(objective string) {
	th.server.t.Helper()
	th.server.Request("thread/goal/set", Params{"threadId": th.ID, "objective": objective})
}

// ResumeGoal does what "/goal resume" does.
func (th *Thread) ResumeGoal() {
	th.server.t.Helper()
	th.server.Request("thread/goal/set", Params{"threadId": th.ID, "status": "active"})
}

// GoalStatus returns the status of the thread's goal, such as "active" or "complete".
func (th *Thread) GoalStatus() string {
	th.server.t.Helper()
	return th.server.Request("thread/goal/get", Params{"threadId": th.ID}).Get("goal.status").Str
}
