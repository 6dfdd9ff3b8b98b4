package toolbridge

import (
	"testing"

	"codex-adapter/internal/turn"
)

// The listener reuses a request's buffer once it is answered, while other threads still use the cached list.
func TestCachedToolListOutlivesItsRequestsBuffer(t *testing.T) {
	const parameters = `{"type":"object","properties":{"city":{"type":"string"}},"required":[]}`
	source := list(`{"type":"function","name":"forecast","description":"Tells the weather.","parameters":`+parameters+`}`, hostedTool)
	buffer := turn.JSON(source)
	cached := translations.translate(buffer)
	clear(buffer)

	function := cached.tools[0].function
	equal(t, function.Name, "forecast")
	equal(t, string(function.Description), "Tells the weather.")
	equal(t, string(function.Parameters), parameters)
	equal(t, string(cached.webSearch.Raw), hostedTool)
	equal(t, translations.translate(turn.JSON(source)), cached)
}
