package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/llm"
	"hermes/internal/llm/provider"
	"hermes/internal/llm/route"
)

const modelTimeout = 15 * time.Second

func (e *exam) models(ctx context.Context) []Finding {
	if e.cfg == nil {
		return one(Skipped, needsConfig, "")
	}
	main, err := provider.Choose(e.cfg, provider.Choice{})
	if err != nil {
		return []Finding{unresolved(err)}
	}
	findings := []Finding{reach(ctx, main, "model.default")}
	spare := func(setting string, endpoint llm.Endpoint, err error) {
		if err != nil {
			findings = append(findings, unresolved(err))
		} else if endpoint.String() != main.String() {
			f := reach(ctx, endpoint, setting+".model")
			if f.Text = setting + ": " + f.Text; f.Status == Blocker {
				f.Status = Warning // the agent works without it
			}
			findings = append(findings, f)
		}
	}
	side := func(setting string, model config.SideModel) {
		endpoint, err := provider.ResolveSide(e.cfg, main, model)
		spare(setting, endpoint, err)
	}
	if e.cfg.Auxiliary.TitleGeneration.Model != "" {
		side("auxiliary.title_generation", e.cfg.Auxiliary.TitleGeneration)
	}
	if e.cfg.Approvals.Mode == "smart" {
		side("auxiliary.approval", e.cfg.Auxiliary.Approval)
	}
	if e.cfg.Auxiliary.Compression.Model != "" {
		side("auxiliary.compression", e.cfg.Auxiliary.Compression)
	}
	for i, fallback := range e.cfg.FallbackProviders {
		endpoint, err := provider.ResolveOther(e.cfg, main, fallback)
		spare(fmt.Sprint("fallback_providers.", i), endpoint, err)
	}
	return findings
}

// unresolved splits the commands that such an error lists from its first line.
func unresolved(err error) Finding {
	text, commands, _ := strings.Cut(err.Error(), "\n")
	fix := strings.ReplaceAll(strings.ReplaceAll(strings.TrimSpace(commands), "\n\n", "\n"), "\n  ", "\n")
	return Finding{Status: Blocker, Text: strings.TrimSuffix(text, ". Run:"), Fix: cmp.Or(fix, "hermes config edit")}
}

// reach asks for the server's list of models, which costs nothing.
func reach(ctx context.Context, endpoint llm.Endpoint, setting string) Finding {
	ctx, cancel := context.WithTimeout(ctx, modelTimeout)
	defer cancel()
	router := route.New(endpoint, 0, nil)
	defer router.Close()
	listings, err := router.Models(ctx)
	var ids []string
	for _, listing := range listings {
		ids = append(ids, listing.ID)
	}
	failure, classed := errors.AsType[*llm.Error](err)
	switch {
	case err != nil && !classed:
		return Finding{Status: Blocker, Text: endpoint.String() + ": " + err.Error(), Fix: "check base_url, the proxy and SSL_CERT_FILE"}
	case err == nil && slices.ContainsFunc(listings, func(l llm.Listing) bool { return l.Is(endpoint.Model) }):
		return Finding{Status: OK, Text: endpoint.PublicURL() + " answers and lists " + endpoint.Model}
	case err == nil && len(ids) > 0: // servers take aliases that they do not list
		return Finding{Status: Warning, Text: fmt.Sprintf("%s answers, but does not list %s; it has %s", endpoint.PublicURL(), endpoint.Model, sample(ids)),
			Fix: "unless that is an alias: hermes config set " + setting + " NAME"}
	case err == nil, slices.Contains([]llm.Class{llm.NotFound, llm.BadReply, llm.BadRequest, llm.BadParameter}, failure.Class):
		return Finding{Status: Warning, Text: endpoint.PublicURL() + " answers, but lists no models, so the key and the model's name are untested",
			Fix: "check base_url (most end in /v1), then try `hermes -z hello`"}
	case failure.Class == llm.Rate, failure.Class == llm.Overload:
		return Finding{Status: Warning, Text: failure.Summary(), Fix: failure.Remedy}
	}
	return Finding{Status: Blocker, Text: failure.Summary(), Fix: cmp.Or(failure.Remedy, "check base_url and api_mode")}
}

func sample(ids []string) string {
	const shown = 5
	if len(ids) > shown {
		return fmt.Sprintf("%.300s and %d more", strings.Join(ids[:shown], ", "), len(ids)-shown)
	}
	return fmt.Sprintf("%.300s", strings.Join(ids, ", "))
}
