package service

import (
	"context"
	"fmt"
)

// unmanaged is for an adapter that no service manager watches. A command stops such an adapter directly.
type unmanaged struct{ Service }

func (unmanaged) files() (map[string]string, error) { return nil, nil }
func (unmanaged) active(context.Context) bool       { return false }
func (unmanaged) stop(context.Context) error        { return nil }
func (unmanaged) disable(context.Context) error     { return nil }

func (u unmanaged) start(context.Context) error { return u.detach() }

// detach starts an adapter that outlives this command.
func (s Service) detach(flags ...string) error {
	if err := s.startFree(append(s.command(), flags...)...); err != nil {
		return fmt.Errorf("starting the adapter: %w", err)
	}
	return nil
}
