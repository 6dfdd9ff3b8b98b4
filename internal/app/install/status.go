package install

import (
	"context"
	"errors"

	"codex-adapter/internal/app/control"
	"codex-adapter/internal/app/health"
	"codex-adapter/internal/app/service"
)

// Status says whether the adapter runs and Codex uses it. Adapter is what the adapter itself reports. If it did not answer,
// Error says why.
type Status struct {
	Running  bool            `json:"running"`
	Error    string          `json:"error,omitempty"`
	Home     string          `json:"home"`
	Port     int             `json:"port"`
	Service  service.Kind    `json:"service"`
	Config   string          `json:"config"` // current, outdated, direct, absent or invalid
	Model    string          `json:"model,omitempty"`
	Adapter  *control.Status `json:"adapter,omitempty"`
	Problems []string        `json:"problems"` // faults in files, each with its fix
}

// Status asks the adapter and reads config.toml.
func (in *Installation) Status(ctx context.Context) Status {
	client := in.Client()
	config, unread := in.Config()
	status := Status{Home: string(in.Home), Port: client.Port, Service: in.Service.Kind, Config: health.ConfigState(config, unread), Model: config.Model, Problems: []string{}}
	adapter, err := client.Status(ctx)
	if status.Running = err == nil; status.Running {
		status.Adapter = &adapter
	} else {
		status.Error = err.Error()
	}
	if errors.Is(err, control.ErrHung) && !in.CanEnd(ctx) { // if a command can end it, a restart is enough
		status.Error += "; " + in.EndByForce()
	}
	if unread != nil {
		status.Problems = []string{unread.Error()}
	}
	if in.Broken != nil {
		adapter.SettingsError = in.Broken.Error()
	}
	if in.CopyOfOrigin() || errors.Is(err, control.ErrTwin) {
		status.Problems = append(status.Problems, ErrCopy.Error())
	}
	for _, problem := range []string{adapter.SettingsError, adapter.CatalogError, adapter.JournalError} {
		if problem != "" {
			status.Problems = append(status.Problems, problem)
		}
	}
	return status
}
