package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/guard/secret"
	"hermes/internal/tool/hook"
)

func (a *app) hooksCommand() *cobra.Command {
	list := a.withConfig(func(cfg *config.Config, _ []string) error {
		a.listHooks(cfg)
		return nil
	})
	var yes bool
	accept := &cobra.Command{Use: "accept", Short: "Consent to the shell hooks that are new", Args: cobra.NoArgs, RunE: a.withConfig(func(cfg *config.Config, _ []string) error {
		if !yes && !isTerminal(a.stdin) {
			return usageErrorf("there is no terminal to ask at: read `hermes hooks list`, then add --yes")
		}
		defer a.listHooks(cfg)
		return a.acceptHooks(a.root.Context(), cfg, yes)
	})}
	accept.Flags().BoolVarP(&yes, "yes", "y", false, "accept all of them without asking")
	command := &cobra.Command{Use: "hooks", Short: "Manage the programs that run at events", Args: cobra.NoArgs, RunE: list}
	command.AddCommand(
		&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the hooks", Args: cobra.NoArgs, RunE: list},
		accept,
		a.testHooksCommand(),
		&cobra.Command{Use: "revoke COMMAND", Short: "Withdraw consent to a shell hook", Args: cobra.ExactArgs(1), RunE: a.withConfig(func(cfg *config.Config, args []string) error {
			if events, err := hook.Revoke(cfg.Home, args[0]); err != nil || events == 0 {
				return cmp.Or(err, fmt.Errorf("no accepted hook has the command %q; `hermes hooks list` shows them", args[0]))
			}
			a.listHooks(cfg)
			return nil
		})},
		&cobra.Command{Use: "doctor", Short: "List the hooks, and fail if one would not run", Args: cobra.NoArgs, RunE: a.withConfig(func(cfg *config.Config, _ []string) error {
			if !a.listHooks(cfg) {
				return errors.New("not every hook would run")
			}
			return nil
		})},
	)
	return command
}

func (a *app) listHooks(cfg *config.Config) (allRun bool) {
	shells, handlers := hook.Shells(cfg, ""), hook.Handlers(cfg.Home)
	allRun = true
	show := func(line string, problem error) {
		fmt.Fprintln(a.stdout, visible(line))
		if problem != nil {
			allRun = false
			fmt.Fprintln(a.stdout, "    does not run:", plain(problem.Error()))
		}
	}
	for _, h := range shells {
		show(strings.TrimSpace(h.Event+" "+h.Matcher)+": "+h.Command, h.Check())
	}
	for _, h := range handlers {
		show(strings.Join(h.Events, ", ")+": "+h.Dir, h.Broken)
	}
	if len(shells)+len(handlers) == 0 {
		fmt.Fprintln(a.stdout, "There are no hooks; they go under `hooks:` in config.yaml.")
	}
	return allRun
}

// acceptHooks records consent to the new hooks: to all of them, or to each that the user says yes to.
func (a *app) acceptHooks(ctx context.Context, cfg *config.Config, all bool) (err error) {
	for _, h := range hook.Shells(cfg, "") {
		if !errors.Is(h.Consent(), hook.ErrNoConsent) {
			continue
		}
		accepted := all
		if !all {
			accepted, err = a.askYes(ctx, "May "+visible(h.String())+" run, with all your rights?", false)
		}
		if err == nil && accepted {
			err = h.Accept()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) testHooksCommand() *cobra.Command {
	var tool, file string
	command := &cobra.Command{Use: "test EVENT", Short: "Run an event's shell hooks on a made-up payload", Args: cobra.ExactArgs(1), ValidArgs: config.HookEvents(),
		RunE: a.withConfig(func(cfg *config.Config, args []string) error {
			if !slices.Contains(config.HookEvents(), args[0]) {
				return usageErrorf("there is no event %q; the events are %s", args[0], strings.Join(config.HookEvents(), ", "))
			}
			payload, err := samplePayload(args[0], tool, file)
			if err != nil {
				return err
			}
			return a.testHooks(cfg, args[0], payload)
		})}
	command.Flags().StringVar(&tool, "for-tool", "terminal", "the tool of an event that has one")
	command.Flags().StringVar(&file, "payload-file", "", "a JSON object of fields to put in the payload, such as args")
	return command
}

func samplePayload(event, tool, file string) (json.RawMessage, error) {
	session := hook.In("test-session", localCaller())
	session.Cwd, _ = os.Getwd() // it may be blank
	var sample any = hook.Turn{Session: session, UserMessage: "hello", History: []hook.Message{}}
	if strings.HasSuffix(event, "_tool_call") {
		sample = hook.ToolCall{Session: session, ToolName: tool, Args: json.RawMessage(`{"command":"echo hello"}`), Host: "local"}
	}
	var fields map[string]json.RawMessage
	data, _ := json.Marshal(sample) // only plain values
	if err := json.Unmarshal(data, &fields); err != nil || file == "" {
		return data, err
	}
	text, err := config.ReadText(file)
	if err = cmp.Or(err, json.Unmarshal([]byte(text), &fields)); err != nil {
		return nil, fmt.Errorf("%s must exist and hold a JSON object: %w", file, err)
	}
	return json.Marshal(fields)
}

func (a *app) testHooks(cfg *config.Config, event string, payload json.RawMessage) (failures error) {
	input, tool, err := hook.Envelope(event, payload)
	hooks := slices.DeleteFunc(hook.Shells(cfg, ""), func(h hook.Shell) bool { return h.Event != event || !h.Matches(tool) })
	if err != nil || len(hooks) == 0 {
		return cmp.Or(err, errors.New("no shell hook is for that; `hermes hooks list` shows them"))
	}
	masker := secret.New(cfg.Secrets())
	for _, h := range hooks {
		answer, err := h.Run(a.root.Context(), input)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", h, err))
			continue
		}
		said := strings.Join(strings.Fields(answer.Action+" "+answer.Message+" "+answer.Context+" "+answer.Text), " ")
		fmt.Fprintln(a.stdout, plain(masker.Mask(h.Command+": "+cmp.Or(said, "no objection, and nothing to add"))))
	}
	return masker.Error(failures)
}
