package relay

import (
	"testing"

	"github.com/tidwall/gjson"
)

func TestOnlyASpentAllowanceIsASpentQuota(t *testing.T) {
	for refusal, want := range map[string]bool{
		`{"type":"usage_limit_reached"}`:                              true,
		`{"type":"usage_not_included"}`:                               true,
		`{"code":"insufficient_quota"}`:                               true,
		`{"code":"project_spend_limit_exceeded"}`:                     true,
		`{"type":"spend_limit_exceeded"}`:                             true,
		`{"type":"usage_limit_reached","code":"rate_limit_exceeded"}`: true,
		`{"code":"rate_limit_exceeded"}`:                              false,
		`{"message":"usage_limit_reached"}`:                           false,
		``:                                                            false,
	} {
		if got := (Refusal{Status: 429, Error: gjson.Parse(refusal)}).SpentQuota(); got != want {
			t.Errorf("%s: got %v", refusal, got)
		}
		if (Refusal{Status: 400, Error: gjson.Parse(refusal)}).SpentQuota() {
			t.Errorf("%s counts even with the status 400", refusal)
		}
	}
}
