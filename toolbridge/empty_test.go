package toolbridge

import (
	"testing"

	"codex-adapter/internal/turn"
)

func TestEmptyArgumentsGoOnlyWhereTheyCannotBeMeant(t *testing.T) {
	const parameters = `{"properties":{"message":{},"model":{},"items":{},"mode":{"enum":["a"]},"tags":{"minItems":1}},"required":["message"]}`
	const written = `{"message":"","model":"","items":[ ],"mode":"","tags":[]}`
	for who, want := range map[identity]string{
		{namespace: "agents", name: "spawn_agent"}:   `{"message":""}`,
		{namespace: "mcp__crm", name: "spawn_agent"}: `{"message":"","model":"","items":[]}`,
		{name: "update"}: `{"message":"","model":"","items":[]}`,
	} {
		called := &tool{identity: who, function: turn.Function{Parameters: turn.JSON(parameters)}}
		equal(t, compact(fitArguments(written, jsonObject, called, new(repairs))), want)
	}
}

func TestAnObjectBeforeASentenceIsTaken(t *testing.T) {
	for rest, taken := range map[string]bool{
		" I will now list the files.": true, "\n\nNote: this runs \"ls\".": true, "我来执行。": true,
		`, "workdir":"/x"`: false, ` workdir: /x y`: false, ` and more"`: false, ` and then {"cmd":"rm x"}`: false, ` or "x"}`: false,
	} {
		if got, form := readArguments(`{"cmd":"ls"}`+rest, new(repairs)); (form == jsonObject && got == `{"cmd":"ls"}`) != taken {
			t.Errorf("before %q: %s", rest, got)
		}
	}
}
