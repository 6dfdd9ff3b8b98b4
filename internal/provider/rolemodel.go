package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

const (
	roleModelDiscovery = "/api/role-model/downstream/openai"
	roleModelRuntime   = "role-model-runtime"
)

func isRoleModel(field probe) bool {
	return field(roleModelDiscovery, "providerId").Str == roleModelRuntime || field("/v1/models", "data.0.owned_by").Str == "role-model"
}

// listRoleModel reads the runtime's discovery document, or else the compact form of it at /v1/models.
func (c Client) listRoleModel(ctx context.Context) (models []Model, err error) {
	reply, err := c.get(ctx, c.Root()+roleModelDiscovery)
	records := reply.Get("models").Array()
	switch {
	case errors.Is(err, errNoSuchPath):
		records, err = c.pages(ctx, c.URL+"/models", "data", nil)
		records = slices.DeleteFunc(records, func(r gjson.Result) bool { return r.Get("owned_by").Str != "role-model" })
	case err != nil:
	case reply.Get("providerId").Str != roleModelRuntime:
		err = fmt.Errorf("the server at %s is not a role-model runtime; check the URL or ROLE_MODEL_ENDPOINT", c.Root())
	case reply.Get("authentication.required").Bool() && c.Key == "":
		err = fmt.Errorf(`the runtime wants a key; give it with "codex-adapter provider add %s --key-stdin"`, c.Name)
	}
	for _, r := range records {
		kind := cmp.Or(r.Get("type").Str, r.Get("role_model.type").Str, "alias")
		tools := firstOf(r, "capabilities.tools.functionCalling", "role_model.tools.function_calling")
		isEmpty := r.Get("endpoint_ids").IsArray() && r.Get("endpoint_ids.#").Int() == 0
		models = append(models, Model{
			Name:        text(r.Get("id")),
			Window:      count(r, "piMapping.contextWindow", "limits.safeContextWindow", "context_window"),
			OutputLimit: count(r, "piMapping.maxTokens", "limits.safeMaxOutputTokens", "max_tokens"),
			// One member that takes images is enough, since an image narrows the pool to it.
			Images:      takesImages(r, "modalities.availableInput", "input_modalities", "input"),
			Efforts:     effortsIn(slices.Concat(r.Get("capabilities.reasoning.effortLevels").Array(), r.Get("role_model.reasoning.effort_levels").Array())),
			NoTools:     tools.Type == gjson.False && !isEmpty, // an empty alias is only hidden, until it gets endpoints
			Alias:       kind == "alias",
			Recommended: r.Get("id").Str == reply.Get("setup.recommendedModel").Str,
			Hidden:      kind == "endpoint" || isEmpty,
		})
	}
	return models, err
}
