package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
)

// checkReach has the adapter itself try to reach OpenAI, since a service's proxy variables may differ from this shell's.
func (e *exam) checkReach(ctx context.Context) (findings []Finding) {
	if e.served.LoginFree {
		return pass("not tried, since Codex uses no OpenAI login")
	}
	status, err := e.Client().Probe(ctx)
	if err != nil {
		return one(warn(err.Error(), `run "codex-adapter restart"`))
	}
	fix := fmt.Sprintf(`check the network; behind a proxy, put HTTPS_PROXY, and SSL_CERT_FILE if it has its own CA, in %s, `+
		`or %s in a shell where Codex worked`, e.Home.DotEnv(), runSetup)
	reachesNone := !slices.Contains(slices.Collect(maps.Values(status.OpenAI)), "")
	for _, host := range slices.Sorted(maps.Keys(status.OpenAI)) {
		if problem := status.OpenAI[host]; problem != "" {
			findings = append(findings, warn(fmt.Sprintf("the adapter cannot reach %s, so GPT cannot answer there: %s", host, problem), fix).
				failsIf(reachesNone && (e.config.Model == "" || e.catalog.Native(e.config.Model))))
		}
	}
	return orPass(findings, "the adapter found no problem in reaching OpenAI")
}
