package subcommand

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/store/kanban"
)

// Kanban is the board's commands, for one person.
type Kanban struct {
	// Who returns the person, and the root of their home.
	Who func() (who kanban.Author, root string, err error)
	Env config.Env

	board  string
	asJSON bool
}

// Sub makes a command that works on the board, and takes from least to most arguments.
func (k *Kanban) Sub(use, short string, least, most int, run func(*cobra.Command, kanban.Desk, []string) error) *cobra.Command {
	count := func(_ *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("usage: kanban %s", use)
		}
		return nil
	}
	return &cobra.Command{Use: use, Short: short, Args: count, RunE: func(command *cobra.Command, args []string) error {
		who, root, err := k.Who()
		if err != nil {
			return err
		}
		board, err := kanban.Boards{Root: root}.Open(k.board)
		if err != nil {
			return err
		}
		return errors.Join(run(command, board.As(who, k.Env), args), board.Close())
	}}
}

const many = 100_000

// Command returns the tree.
func (k *Kanban) Command() *cobra.Command {
	command := k.list("kanban")
	command.Short, command.Args = "Keep tasks on a board that the profiles share and work through", cobra.NoArgs
	command.PersistentFlags().StringVar(&k.board, "board", "", "use this board, and not the current one")
	command.PersistentFlags().BoolVar(&k.asJSON, "json", false, "print JSON")
	list := k.list("list")
	list.Aliases = []string{"ls"}
	text := func(args []string) string { return strings.Join(args[1:], " ") }
	move := func(to kanban.Status) func(kanban.Desk, []string) error {
		return func(d kanban.Desk, args []string) error { return d.Move(args[0], to, text(args)) }
	}
	command.AddCommand(list, k.create(), k.edit(), k.complete(), k.unblock(), k.claim(), k.boards(),
		k.Sub("init", "Make the board, which any other command does too", 0, 0, func(c *cobra.Command, d kanban.Desk, _ []string) error {
			_, err := fmt.Fprintf(c.OutOrStdout(), "The board %s is ready.\n", d.Slug)
			return err
		}),
		k.Sub("show TASK", "Show a task with its attempts and comments", 1, 1, k.show),
		k.Sub("context TASK", "Print what its worker is told", 1, 1, func(c *cobra.Command, d kanban.Desk, args []string) error {
			shown, err := d.Show(args[0])
			if err == nil {
				_, err = fmt.Fprintln(c.OutOrStdout(), shown.Briefing())
			}
			return err
		}),
		k.change("assign TASK PROFILE", "Give a task to a profile, or to none", 2, 2, 0, func(d kanban.Desk, args []string) error { return d.Assign(args[0], args[1]) }),
		k.change("link PARENT CHILD", "Make a task wait for another", 2, 2, 1, func(d kanban.Desk, args []string) error { return d.Link(args[0], args[1]) }),
		k.change("unlink PARENT CHILD", "Undo a link", 2, 2, 1, func(d kanban.Desk, args []string) error { return d.Unlink(args[0], args[1]) }),
		k.change("comment TASK TEXT", "Add a remark, which its next worker reads", 2, many, 0, func(d kanban.Desk, args []string) error { return d.Comment(args[0], text(args)) }),
		k.change("block TASK REASON", "Stop a task until it is unblocked", 2, many, 0, move(kanban.Blocked)),
		k.change("schedule TASK [NOTE]", "Set a task aside until it is unblocked", 1, many, 0, move(kanban.Scheduled)),
		k.each("archive", "Take tasks off the board", func(d kanban.Desk, id string) error { return d.Move(id, kanban.Archived, "") }),
	)
	return command
}

// change makes a command that prints how the task in one of its arguments then stands.
func (k *Kanban) change(use, short string, least, most, task int, run func(kanban.Desk, []string) error) *cobra.Command {
	return k.Sub(use, short, least, most, func(c *cobra.Command, d kanban.Desk, args []string) error {
		if err := run(d, args); err != nil {
			return err
		}
		return k.Standing(c.OutOrStdout(), d, args[task])
	})
}

func (k *Kanban) each(verb, short string, run func(kanban.Desk, string) error) *cobra.Command {
	return k.Sub(verb+" TASK...", short, 1, many, func(c *cobra.Command, d kanban.Desk, ids []string) (failures error) {
		for _, id := range ids {
			err := run(d, id)
			if err == nil {
				err = k.Standing(c.OutOrStdout(), d, id)
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
}

// Standing prints a line on a task.
func (k *Kanban) Standing(out io.Writer, d kanban.Desk, id string) error {
	shown, err := d.Show(id)
	if err != nil {
		return err
	}
	return k.print(out, shown.Task, func() { fmt.Fprintln(out, standing(shown.Task)) })
}

func standing(t kanban.Task) string {
	return strings.TrimSuffix(fmt.Sprintf("%s is %s, for %s: %s", t.ID, t.Status, cmp.Or(t.Assignee, "nobody yet"), quote.OneLine(t.Reason, 2000)), ": ")
}

func (k *Kanban) print(out io.Writer, value any, forPeople func()) error {
	if k.asJSON {
		return json.NewEncoder(out).Encode(value)
	}
	forPeople()
	return nil
}

func (k *Kanban) list(use string) *cobra.Command {
	var filter kanban.Filter
	var mine bool
	command := k.Sub(use, "List the tasks", 0, 0, func(c *cobra.Command, d kanban.Desk, _ []string) error {
		if mine {
			filter.Assignee = d.Profile()
		}
		tasks, err := d.List(filter)
		if err != nil {
			return err
		}
		return k.Table(c.OutOrStdout(), tasks)
	})
	flags := command.Flags()
	flags.BoolVar(&mine, "mine", false, "only this profile's")
	flags.StringVar(&filter.Assignee, "assignee", "", "only that profile's")
	flags.StringVar((*string)(&filter.Status), "status", "", "only those in this column")
	flags.StringVar(&filter.Tenant, "tenant", "", "only this tenant's")
	flags.BoolVar(&filter.Archived, "archived", false, "also the archived ones")
	return command
}

// Table prints tasks.
func (k *Kanban) Table(out io.Writer, tasks []kanban.Task) error {
	return k.print(out, tasks, func() {
		var text strings.Builder
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		for i, t := range tasks {
			if i == 0 {
				fmt.Fprintln(table, "ID\tSTATUS\tASSIGNEE\tTITLE")
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", t.ID, t.Status, cmp.Or(t.Assignee, "-"), strings.TrimSuffix(quote.OneLine(t.Title, 70)+": "+quote.OneLine(t.Reason, 120), ": "))
		}
		_ = table.Flush() // into memory
		fmt.Fprint(out, cmp.Or(text.String(), "There are no tasks.\n"))
	})
}

func (k *Kanban) show(c *cobra.Command, d kanban.Desk, args []string) error {
	shown, err := d.Show(args[0])
	if err != nil {
		return err
	}
	out, t := c.OutOrStdout(), shown.Task
	return k.print(out, shown, func() {
		fmt.Fprintln(out, standing(t))
		for _, fact := range [][2]string{
			{"Made by", t.CreatedBy}, {"Tenant", t.Tenant}, {"Skills", strings.Join(t.Skills, ", ")}, {"Folder", cmp.Or(t.Folder, t.WorkspacePath)},
			{"Session", t.Session}, {"Comes before", strings.Join(shown.Children, ", ")}, {"Result", t.Result},
		} {
			if fact[1] != "" {
				fmt.Fprintf(out, "%s: %s\n", fact[0], fact[1])
			}
		}
		fmt.Fprintln(out, "\n"+shown.Briefing())
	})
}

// span is a duration that may be plain seconds, or days.
type span time.Duration

func (s *span) String() string { return strings.TrimPrefix(time.Duration(*s).String(), "0s") }
func (s *span) Type() string   { return "duration" }

func (s *span) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	scale := time.Duration(1)
	if _, err := strconv.Atoi(text); err == nil {
		text += "s"
	} else if days, ok := strings.CutSuffix(text, "d"); ok {
		text, scale = days+"h", 24
	}
	length, err := time.ParseDuration(text)
	if err != nil || length <= 0 || length > 365*24*time.Hour/scale {
		return errors.New("give seconds, or a length such as 30m, 2h or 1d, up to a year")
	}
	*s = span(length * scale)
	return nil
}

func (k *Kanban) create() *cobra.Command {
	var draft kanban.Draft
	command := k.Sub("create TITLE", "Add a task", 1, many, func(c *cobra.Command, d kanban.Desk, args []string) error {
		draft.Title = strings.Join(args, " ")
		t, err := d.Create(draft)
		if err != nil {
			return err
		}
		return k.Standing(c.OutOrStdout(), d, t.ID)
	})
	flags := command.Flags()
	flags.StringVar(&draft.Body, "body", "", "all that its worker needs to know")
	flags.StringVar(&draft.Assignee, "assignee", "", "the profile that does it; without one, it waits")
	flags.StringSliceVar(&draft.Parents, "parent", nil, "a task that must be done first")
	flags.StringVar(&draft.Workspace, "workspace", kanban.Scratch, "scratch, dir:PATH, worktree or worktree:REPOSITORY")
	flags.IntVar(&draft.Priority, "priority", 0, "higher ones start first")
	flags.StringVar(&draft.Tenant, "tenant", "", "a label to list by")
	flags.BoolVar(&draft.Triage, "triage", false, "keep it from running until it is unblocked")
	flags.StringSliceVar(&draft.Skills, "skill", nil, "a skill of the assignee's to load")
	flags.StringVar(&draft.IdempotencyKey, "idempotency-key", "", "make no second task with this key")
	flags.Var((*span)(&draft.MaxRuntime), "max-runtime", "for each attempt, in place of kanban.max_runtime_seconds")
	flags.IntVar(&draft.MaxRetries, "max-retries", 0, "block it at so many failures, in place of kanban.failure_limit")
	return command
}

func (k *Kanban) edit() (command *cobra.Command) {
	var title, body string
	var priority int
	command = k.change("edit TASK", "Change a task's title, body or priority", 1, 1, 0, func(d kanban.Desk, args []string) error {
		return d.Edit(args[0], given(command, "title", &title), given(command, "body", &body), given(command, "priority", &priority))
	})
	command.Flags().StringVar(&title, "title", "", "the new title")
	command.Flags().StringVar(&body, "body", "", "the new body")
	command.Flags().IntVar(&priority, "priority", 0, "the new priority")
	command.MarkFlagsOneRequired("title", "body", "priority")
	return command
}

func given[T any](command *cobra.Command, flag string, value *T) *T {
	if command.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (k *Kanban) complete() *cobra.Command {
	var handover kanban.Handover
	var metadata string
	command := k.each("complete", "Mark tasks as done", func(d kanban.Desk, id string) error {
		handover.Metadata = json.RawMessage(metadata)
		return d.Complete(id, handover)
	})
	command.Flags().StringVar(&handover.Result, "result", "", "the outcome, which later tasks get")
	command.Flags().StringVar(&handover.Summary, "summary", "", "the same in brief")
	command.Flags().StringVar(&metadata, "metadata", "", "a JSON object for later tasks")
	return command
}

func (k *Kanban) unblock() *cobra.Command {
	var reason string
	command := k.each("unblock", "Let blocked, scheduled or triage tasks run", func(d kanban.Desk, id string) error { return d.Unblock(id, reason) })
	command.Flags().StringVar(&reason, "reason", "", "add this comment first")
	return command
}

func (k *Kanban) claim() *cobra.Command {
	life := span(kanban.LeaseLife)
	command := k.change("claim TASK", "Take a ready task yourself", 1, 1, 0, func(d kanban.Desk, args []string) error { return d.Claim(args[0], time.Duration(life)) })
	command.Flags().Var(&life, "ttl", "after which its assignee's workers take it")
	return command
}

func (k *Kanban) boards() *cobra.Command {
	sub := func(use, short string, count int, change func(kanban.Boards, string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(count), RunE: func(c *cobra.Command, args []string) error {
			who, root, err := k.Who()
			boards := kanban.Boards{Root: root}
			switch {
			case err != nil || change == nil:
			case who.Profile != config.DefaultProfile:
				err = errors.New("the boards are every profile's, so only an admin of the default profile changes them")
			default:
				err = change(boards, args[0])
			}
			if err != nil {
				return err
			}
			return k.print(c.OutOrStdout(), boards.List(), func() {
				fmt.Fprintf(c.OutOrStdout(), "Current: %s\nBoards: %s\n", boards.Current(), cmp.Or(strings.Join(boards.List(), ", "), "none yet"))
			})
		}}
	}
	command, list := sub("boards", "List the boards, make one, or switch", 0, nil), sub("list", "List the boards", 0, nil)
	list.Aliases, command.Args = []string{"show"}, cobra.NoArgs
	command.AddCommand(list, sub("switch BOARD", "Make a board the current one", 1, kanban.Boards.Switch),
		sub("create BOARD", "Make a board", 1, func(boards kanban.Boards, slug string) error {
			board, err := boards.Create(slug)
			if err != nil {
				return err
			}
			return board.Close()
		}))
	return command
}
