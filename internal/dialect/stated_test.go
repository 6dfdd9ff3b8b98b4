package dialect

import (
	"testing"

	"codex-adapter/internal/turn"
)

func TestOnlyWhatAServerSaysOutrightIsStated(t *testing.T) {
	for _, c := range []struct {
		message string
		part    turn.RefusedPart
		stated  bool
	}{
		{"Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", turn.RefusedField, true},
		{"messages.0.content.0.cache_control: Extra inputs are not permitted", turn.RefusedField, true},
		{`Invalid JSON payload received. Unknown name "cache_control": Cannot find field.`, turn.RefusedField, true},
		{"Unrecognized request argument supplied: thinking", turn.RefusedField, true},
		{"'messages.2' : property 'reasoning_content' is unsupported", turn.RefusedField, true},
		{"Parameter 'reasoning_effort' is not supported for grok-4", turn.RefusedField, true},
		{"cache_control cannot be set for empty text blocks", turn.RefusedField, false},
		{"Invalid request: the upstream failed to handle 'thinking'", turn.RefusedField, false},
		{"Unknown error near `max_tokens`", turn.RefusedField, false},
		{"'thinking' is temporarily not supported. Try again.", turn.RefusedField, false},
		{"'thinking' is not supported with forced tool use", turn.RefusedField, false},
		{"Unsupported parameter: reasoning_effort for requests containing images", turn.RefusedField, false},
		{"Thinking mode does not support this tool_choice", turn.RefusedField, false},
		{"max_tokens must be greater than 1024", turn.RefusedField, false},

		{"max_tokens: 128000 > 64000, which is the maximum allowed", turn.RefusedOutputLimit, true},
		{"max_tokens must be at least 1 and at most 8192", turn.RefusedOutputLimit, true},
		{"max_tokens must be at most 1200 for this request", turn.RefusedOutputLimit, false},
		{"max_tokens is too large", turn.RefusedOutputLimit, false},
		{"max_tokens must be less than 3000, the capacity that is left", turn.RefusedOutputLimit, false},
		{"Requests with max_tokens > 4096 must have stream=true", turn.RefusedOutputLimit, false},
		{"Invalid schema for function 'tree'", turn.RefusedToolSchema, false},

		{"image input is not supported - hint: if this is unexpected, you may need to provide the mmproj", turn.RefusedImages, true},
		{"This model does not support multimodal (image/video/audio) inputs.", turn.RefusedImages, true},
		{"This model does not support image_url content.", turn.RefusedImages, true},
		{"Image input is not enabled for this model", turn.RefusedImages, true},
		{"Invalid content type. image_url is only supported by certain models.", turn.RefusedImages, true},
		{"model features vision not support", turn.RefusedImages, true},
		{"Images are not supported in tool messages", turn.RefusedImage, false},
		{"Image aspect ratio is not supported", turn.RefusedImage, false},
		{"Image width to height ratio must be less than 200", turn.RefusedImage, false},
		{"Animated images are not supported", turn.RefusedImage, false},
		{"This model does not support images with transparency", turn.RefusedImage, false},
		{"Image URLs are not allowed", turn.RefusedImage, false},
		{"Failed to load image or audio file", turn.RefusedImageFormat, false},
		{"image exceeds 5 MB maximum", turn.RefusedImageBytes, true},
		{"The image of 7 MB is too large", turn.RefusedImageBytes, false},
		{"image dimensions exceed max allowed size: 8000 pixels", turn.RefusedImagePixels, true},
		{"Image resolution 3000x900 pixels is too large", turn.RefusedImagePixels, false},
		{"image dimensions exceed max allowed size for many-image requests: 2000 pixels", turn.RefusedImagePixels, false},
		{"Too many images provided. This model supports up to 3 images", turn.RefusedImageCount, true},
		{"Too many images", turn.RefusedImageCount, false},
	} {
		if got := readError(400, nil, errorWith("bad_request", c.message)).Refused; got.Part != c.part || got.Stated != c.stated {
			t.Errorf("%s: got %+v, want %s, stated: %v", c.message, got, c.part, c.stated)
		}
	}
}

func TestARefusedEffortCostsNoOther(t *testing.T) {
	for _, c := range []struct {
		message, forXHigh string
		stated            bool
	}{
		{"reasoning_effort must be one of low, medium, or high", "high", true},
		{"must be one of low, medium, or high", "high", true},
		{"Invalid value: 'xhigh'. Supported values are: 'low', 'medium', and 'high'.", "high", true},
		{"reasoning_effort: Input should be 'low', 'medium' or 'high'", "high", true},
		{"Expected one of ('Low', 'High') at 'reasoning.effort', got 'XHigh'", "high", true},
		{"This model does not support effort level 'xhigh'.", "max", true},
		{"Unsupported value for reasoning_effort", "max", true},
		{"Invalid value for reasoning_effort", "max", false},
		{"reasoning_effort must be one of high, xhigh", "max", false},
		{"This model does not support effort level 'low'.", "max", false},
	} {
		target := Target{Efforts: []string{"low", "medium", "high", "xhigh", "max"}}
		refused := target.Settle(readError(400, nil, errorWith("", c.message)).Refused, &turn.Prompt{Controls: turn.Controls{Effort: "xhigh"}})
		mended, _ := target.Without(refused)
		if refused.Stated != c.stated || mended.Effort("xhigh") != c.forXHigh || mended.Effort("high") != "high" || mended.Effort("low") != "low" {
			t.Errorf("%s: %+v left %q", c.message, refused, mended.Efforts)
		}
	}
}
