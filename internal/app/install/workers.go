package install

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"codex-adapter/catalog"
	"codex-adapter/configtoml"
	"codex-adapter/internal/settings"
)

// PlainTasks is the value of [native] multi_agent with which GPT gives its sub-agents their tasks unencrypted.
const PlainTasks = "v1"

// SetWorkers makes a routed model Codex's default sub-agent, and sets what a GPT parent needs in order to use it.
// The caller refreshes the catalog.
func (in *Installation) SetWorkers(ctx context.Context, models *catalog.Catalog, id string) (*catalog.Route, configtoml.Result, error) {
	route, err := models.Lookup(ctx, id)
	switch {
	case err != nil:
		return nil, configtoml.Result{}, err
	case route == nil:
		return nil, configtoml.Result{}, fmt.Errorf(`%.200s is %w; "codex-adapter models" lists those`, id, errIsGPT)
	case route.NoTools && !slices.Contains(models.Routes(), route):
		return nil, configtoml.Result{}, errors.New(catalog.LacksTools(route.ID))
	case !slices.Contains(models.Routes(), route):
		return nil, configtoml.Result{}, fmt.Errorf(`%s is not in Codex's list of models; run "codex-adapter models add %[1]s" first`, route.ID)
	}
	unlock, err := in.lock()
	if err != nil {
		return nil, configtoml.Result{}, err
	}
	defer unlock()
	// Write the receipt first, so that the setting can be undone even if this command is killed half way.
	workers := configtoml.Workers{Model: route.ID, Effort: route.Target.Effort, SetsV1: in.Settings.Native.MultiAgent != PlainTasks}
	result, err := configtoml.SetWorkers(in.Home, workers, in.routed())
	if err == nil && workers.SetsV1 {
		err = in.setMultiAgent(PlainTasks)
	}
	return route, result, err
}

// ClearWorkers undoes SetWorkers. The caller refreshes the catalog.
func (in *Installation) ClearWorkers() (configtoml.Result, error) {
	unlock, err := in.lock()
	if err != nil {
		return configtoml.Result{}, err
	}
	defer unlock()
	if in.Broken != nil {
		return configtoml.Result{}, in.Broken
	}
	result, err := configtoml.ClearWorkers(in.Home, in.routed())
	if err == nil && result.EndsV1 {
		err = in.setMultiAgent("")
	}
	return result, err
}

func (in *Installation) setMultiAgent(version string) error {
	return settings.Edit(in.Home, func(file *settings.Settings) error {
		file.Native.MultiAgent = version
		return nil
	})
}
