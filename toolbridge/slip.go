package toolbridge

import (
	"errors"
	"fmt"
)

// Slip is a call that cannot be repaired with certainty. Nothing of it is run. The model gets Note as the call's
// result, and is asked again.
type Slip struct {
	Name string // as the journal shows it
	Note string // what was wrong, and what is right
}

// The names of the slips.
const (
	slipUnknownTool      = "unknown-tool"
	slipArgumentsCut     = "arguments-cut-off"
	slipArgumentsInvalid = "arguments-invalid"
	slipArgumentsWrong   = "arguments-wrong"
	slipPatchInvalid     = "patch-invalid"
	slipPatchPlace       = "patch-no-place"
	slipEditNoMatch      = "edit-no-match"
	slipEditSeveral      = "edit-several-matches"
	slipEditSame         = "edit-no-change"
	slipEditNoFile       = "edit-no-file"
	slipEditUnreadable   = "edit-unreadable"
	slipEditStale        = "edit-after-change"
	slipEditTooLarge     = "edit-too-large"
)

func (s *Slip) Error() string { return s.Note }

func slipf(name, format string, args ...any) *Slip {
	return &Slip{Name: name, Note: fmt.Sprintf(format, args...)}
}

func isSlip(err error, name string) bool {
	slip, ok := errors.AsType[*Slip](err)
	return ok && slip.Name == name
}

func brokeOff(tool string) *Slip {
	return slipf(slipArgumentsCut, "%s was not run: its arguments broke off before their end. Send the whole call again, or smaller ones if it was long.", tool)
}
