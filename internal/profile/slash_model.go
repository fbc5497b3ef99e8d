package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hermes/internal/agent"
	"hermes/internal/config"
	"hermes/internal/llm/provider"
	"hermes/internal/store/usage"
)

// preferences are what slash commands have set for one session. They are kept with it.
type preferences struct {
	Model       modelChoice
	Personality string
}

const preferencesKey = "preferences"

func (p *Profile) preferences(session string) (prefs preferences, err error) {
	stored, err := p.Sessions.State(session, preferencesKey)
	if err == nil && stored != "" {
		err = json.Unmarshal([]byte(stored), &prefs)
	}
	return prefs, err
}

func (p *Profile) personalities() map[string]string {
	all := map[string]string{}
	for _, set := range []map[string]config.Personality{p.Config.Personalities, p.Config.Agent.Personalities} {
		for name, personality := range set {
			all[name] = strings.TrimSpace(personality.SystemPrompt + "\n" + personality.Tone + "\n" + personality.Style)
		}
	}
	return all
}

// restore gives a resumed conversation what it had chosen, unless a flag chooses the model now.
func (p *Profile) restore(setup *agent.Setup, session string) (notices []string, err error) {
	prefs, err := p.preferences(session)
	if p.overrides.Model != (provider.Choice{}) {
		prefs.Model.Choice = p.overrides.Model
	}
	setup.Personality = p.personalities()[prefs.Personality]
	if chain, unusable := p.mainModel(prefs.Model); unusable == nil {
		setup.Model = chain
	} else {
		notices = append(notices, fmt.Sprintf("this session's model cannot be used, so %s answers: %v", p.model.Primary().Model, p.agent.Masker.Error(unusable)))
	}
	return notices, err
}

// prefer changes the session's preferences, if what they then name exists.
func (r *request) prefer(change func(*preferences)) error {
	p, conversation := r.profile, r.current()
	prefs, err := p.preferences(conversation.ID)
	if err != nil {
		return err
	}
	change(&prefs)
	chain, err := p.mainModel(prefs.Model)
	if err != nil {
		return err
	}
	conversation.Choose(chain, p.personalities()[prefs.Personality])
	encoded, _ := json.Marshal(prefs) // only strings
	return p.Sessions.SetState(conversation.ID, preferencesKey, string(encoded))
}

func (r *request) model(context.Context) (string, error) {
	words := strings.Fields(r.args)
	global := slices.Contains(words, "--global")
	words = slices.DeleteFunc(words, func(word string) bool { return word == "--global" })
	cfg := r.profile.Config
	if len(words) > 1 || global && len(words) == 0 {
		return "", errors.New("usage: /model [NAME | ALIAS | PROVIDER:NAME] [--global]")
	}
	if len(words) == 1 {
		choice := provider.Parse(cfg, words[0])
		if global && choice.Provider != "" {
			return "", errors.New("--global takes a model or an alias; change the provider with `hermes config set model.provider`, since its address and key change too")
		}
		if err := r.prefer(func(prefs *preferences) { prefs.Model.Choice = choice }); err != nil {
			return "", err
		}
	}
	endpoint := r.current().Model.Endpoint()
	reply := "Model: " + endpoint.String()
	aliases := slices.Concat(slices.Sorted(maps.Keys(cfg.ModelAliases)), slices.Sorted(maps.Keys(cfg.Model.Aliases)))
	if len(words) == 0 && len(aliases) > 0 {
		reply += "\nAliases: " + strings.Join(aliases, ", ")
	}
	if global {
		if _, err := config.Set(cfg.Home, cfg.Inherited, "model.default", words[0]); err != nil {
			return "", err
		}
		reply += ", also saved as model.default"
	}
	return reply, nil
}

func (r *request) reasoning(context.Context) (string, error) {
	if r.args != "" {
		level, err := provider.Effort(r.args)
		if err == nil {
			err = r.prefer(func(prefs *preferences) { prefs.Model.Effort = level })
		}
		if err != nil {
			return "", err
		}
	}
	return "Reasoning effort: " + cmp.Or(r.current().Model.Primary().Effort, "the model's own default"), nil
}

func (r *request) personality(context.Context) (string, error) {
	all := r.profile.personalities()
	names := append(slices.Sorted(maps.Keys(all)), "none")
	listing := "Personalities (agent.personalities): " + strings.Join(names, ", ")
	if r.args == "" {
		return listing, nil
	}
	i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, r.args) })
	if i < 0 {
		return "", fmt.Errorf("there is no personality %q. %s", r.args, listing)
	}
	return "Personality: " + names[i], r.prefer(func(prefs *preferences) { prefs.Personality = names[i] })
}

func (r *request) usage(ctx context.Context) (string, error) {
	fill, err := r.current().Fill(ctx, r.input.Caller, r.emit)
	if err != nil {
		return "", err
	}
	parts := []string{fmt.Sprintf("Window: %d of %d tokens (%d%%)\nBy estimate: tool schemas %d, system prompt %d, history %d",
		fill.Used, fill.Window, 100*fill.Used/fill.Window, fill.Tools, fill.System, fill.History)}
	for _, division := range []Division{{"task", usage.ByTask}, {"model", usage.ByModel}} {
		totals, err := r.profile.Usage.Totals(usage.Filter{Session: r.Session()}, division.Group)
		if err != nil {
			return "", err
		}
		if len(totals) > 0 {
			parts = append(parts, usage.Table(division.Name, totals))
		}
	}
	return strings.Join(parts, "\n\n"), nil
}

// Division is a way to divide model calls, and its name.
type Division struct {
	Name  string
	Group usage.Group
}
