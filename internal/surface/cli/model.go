package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
)

// withModels adapts a command that chooses a model, by questions or by flags.
func (a *app) withModels(command *cobra.Command, run func(s *setup, ctx context.Context, args []string) error) *cobra.Command {
	s := &setup{app: a}
	s.modelFlags(command)
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		if s.home, err = a.home(); err != nil {
			return err
		}
		s.interactive = isTerminal(a.stdin) && !s.keyFromStdin
		return run(s, command.Context(), args)
	}
	return command
}

func (a *app) modelCommand() *cobra.Command {
	uses := append([]string{"main", "fallback"}, config.SideTasks()...)
	return a.withModels(&cobra.Command{
		Use: "model [" + strings.Join(uses, " | ") + "]", Short: "Choose the main model, add a fallback, or choose the model for a side task",
		Args: cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs), ValidArgs: uses,
	}, func(s *setup, ctx context.Context, args []string) error {
		use := append(args, "main")[0]
		if len(args) == 0 && s.provider+s.baseURL+s.model == "" && s.hasModel() {
			cfg, err := config.Load(s.home, s.env)
			if err != nil {
				return err
			} else if !s.interactive {
				return s.printEntries(modelEntries(cfg))
			}
			var options []option
			for _, entry := range modelEntries(cfg) {
				options = append(options, option{entry.Key, entry.Value})
			}
			if use, err = s.choose(ctx, "Which model do you want to choose?", options, false); err != nil {
				return err
			}
		}
		if use == "main" {
			return s.chooseModel(ctx)
		}
		return s.chooseOther(ctx, use)
	})
}

func describeOther(other config.OtherModel) string {
	if at := cmp.Or(other.Provider, publicURL(other.BaseURL)); at != "" && at != "auto" {
		return other.Model + " (" + at + ")"
	}
	return other.Model
}

func fallbacksOf(cfg *config.Config) (names []string) {
	for _, fallback := range append(slices.Clip(cfg.FallbackProviders), cfg.FallbackModel) {
		if fallback != (config.OtherModel{}) {
			names = append(names, describeOther(fallback))
		}
	}
	return names
}

func modelEntries(cfg *config.Config) []config.Entry {
	entries := []config.Entry{
		{Key: "main", Value: describeOther(config.OtherModel{Provider: strings.Replace(cfg.Model.Provider, "auto", "", 1), Model: cfg.Model.Default, BaseURL: cfg.Model.BaseURL})},
		{Key: "fallback", Value: cmp.Or(strings.Join(fallbacksOf(cfg), ", "), "none")},
	}
	for _, task := range config.SideTasks() {
		side := cfg.Auxiliary.For(task)
		entries = append(entries, config.Entry{Key: task, Value: cmp.Or(describeOther(config.OtherModel{Provider: side.Provider, Model: side.Model, BaseURL: side.BaseURL}), "not set")})
	}
	return entries
}

// chooseOther adds a fallback, or sets a side task's model.
func (s *setup) chooseOther(ctx context.Context, use string) error {
	cfg, err := config.Load(s.home, s.env)
	if err != nil {
		return err
	}
	at, err := s.chooseServer(ctx)
	if err == nil {
		at.entry.Model, err = s.chooseName(ctx, at.edits, at.entry)
	}
	if err != nil {
		return err
	}
	fields := map[string]string{"provider": at.entry.Provider, "base_url": at.entry.BaseURL, "api_key": at.entry.APIKey, "model": at.entry.Model}
	entry, trial := map[string]string{}, append(slices.Clone(at.edits), config.Edit{Key: "model.default", Value: at.entry.Model})
	for _, key := range []string{"provider", "base_url", "api_key", "model"} {
		if key != "model" && at.entry != (config.OtherModel{Model: at.entry.Model}) {
			trial = append(trial, config.Edit{Key: "model." + key, Value: fields[key]}, config.Edit{Key: "model.api_mode"})
		}
		if use != "fallback" {
			at.edits = append(at.edits, config.Edit{Key: "auxiliary." + use + "." + key, Value: fields[key]})
		} else if fields[key] != "" {
			entry[key] = fields[key]
		}
	}
	if encoded, _ := json.Marshal(entry); use == "fallback" && len(cfg.FallbackProviders) == 0 { // only strings
		at.edits = append(at.edits, config.Edit{Key: "fallback_providers", Value: "[" + string(encoded) + "]"})
	} else if use == "fallback" {
		at.edits = append(at.edits, config.Edit{Key: fmt.Sprint("fallback_providers.", len(cfg.FallbackProviders)), Value: string(encoded)})
	}
	if err := s.test(ctx, trial); err != nil {
		return fmt.Errorf("%w\nNothing was saved; --no-test saves it even so", err)
	}
	return s.save("the "+use+" model "+at.entry.Model, at.edits)
}

func (a *app) fallbackCommand() *cobra.Command {
	list := a.withConfig(func(cfg *config.Config, _ []string) error {
		for i, name := range fallbacksOf(cfg) {
			fmt.Fprintf(a.stdout, "%d  %s\n", i+1, plain(name))
		}
		return nil
	})
	command := &cobra.Command{Use: "fallback", Short: "List, add or remove the models that answer when the main one fails", Args: cobra.NoArgs, RunE: list}
	command.AddCommand(
		&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List them in order", Args: cobra.NoArgs, RunE: list},
		a.withModels(&cobra.Command{Use: "add", Short: "Add one at the end", Args: cobra.NoArgs}, func(s *setup, ctx context.Context, _ []string) error {
			return s.chooseOther(ctx, "fallback")
		}),
		&cobra.Command{Use: "remove NUMBER", Aliases: []string{"rm"}, Short: "Remove one", Args: cobra.ExactArgs(1), RunE: a.withConfig(func(cfg *config.Config, args []string) error {
			n, _ := strconv.Atoi(args[0])
			key := fmt.Sprint("fallback_providers.", n-1)
			if n < 1 || n > len(fallbacksOf(cfg)) {
				return usageErrorf("give a number that `hermes fallback list` shows")
			} else if n > len(cfg.FallbackProviders) {
				key = "fallback_model"
			}
			return config.Apply(cfg.Home, a.env, config.Edit{Key: key})
		})},
		&cobra.Command{Use: "clear", Short: "Remove all", Args: cobra.NoArgs, RunE: a.withConfig(func(cfg *config.Config, _ []string) error {
			return config.Apply(cfg.Home, a.env, config.Edit{Key: "fallback_providers"}, config.Edit{Key: "fallback_model"})
		})},
	)
	return command
}
