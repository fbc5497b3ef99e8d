package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/atomicfile"
	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/session"
)

func (a *app) sessionsCommand() *cobra.Command {
	var (
		source, sessionName string
		limit, days         int
		yes, asJSON         bool
	)
	sub := func(use, short string, args cobra.PositionalArgs, run func(*session.Store, []string) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: args, RunE: func(_ *cobra.Command, args []string) error {
			return a.withSessions(func(s *session.Store) error { return run(s, args) })
		}}
		if strings.Contains(use, "SESSION") {
			command.ValidArgsFunction = a.completeSessions
		}
		return command
	}
	list := sub("list", "List the newest sessions", cobra.NoArgs, func(s *session.Store, _ []string) error {
		return a.listSessions(s, source, limit, asJSON)
	})
	var search *cobra.Command
	search = sub("search QUERY...", "Find messages that hold all the words, newest first", cobra.MinimumNArgs(1), func(s *session.Store, args []string) error {
		return a.searchSessions(search.Context(), s, strings.Join(args, " "), limit, asJSON)
	})
	for _, command := range []*cobra.Command{list, search} {
		command.Flags().IntVarP(&limit, "limit", "n", 20, "show at most this many; 0 shows all")
		command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	}
	export := sub("export [FILE]", "Write sessions as JSON lines, to FILE or standard output", cobra.MaximumNArgs(1), func(s *session.Store, args []string) error {
		return a.exportSessions(s, append(args, "-")[0], sessionName, source)
	})
	export.Flags().StringVar(&sessionName, "session-id", "", "only this session")
	remove := sub("delete SESSION", "Erase a session", cobra.ExactArgs(1), func(s *session.Store, args []string) error {
		id, err := s.Find(args[0])
		if err != nil {
			return err
		}
		return a.deleteSessions(s, []string{id}, "session "+id, yes)
	})
	prune := sub("prune", "Erase sessions that ended long ago", cobra.NoArgs, func(s *session.Store, _ []string) error {
		if days < 0 {
			return usageErrorf("--older-than takes a number of days from 0")
		}
		ids, err := s.Stale(source, time.Now().AddDate(0, 0, -days))
		if err != nil {
			return err
		}
		return a.deleteSessions(s, ids, fmt.Sprintf("%d sessions that ended over %d days ago", len(ids), days), yes)
	})
	prune.Flags().IntVar(&days, "older-than", 90, "age in `days`")
	for _, command := range []*cobra.Command{list, export, prune} {
		command.Flags().StringVar(&source, "source", "", "only sessions from this source, such as cli")
	}
	for _, command := range []*cobra.Command{remove, prune} {
		command.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	}

	sessions := &cobra.Command{Use: "sessions", Short: "List, read and tidy past conversations", Args: cobra.NoArgs, RunE: list.RunE}
	sessions.AddCommand(list, search, export, remove, prune,
		sub("show SESSION", "Print a session's messages", cobra.ExactArgs(1), func(s *session.Store, args []string) error {
			return writeTranscript(a.stdout, s, args[0])
		}),
		sub("rename SESSION TITLE...", "Change a session's title", cobra.MinimumNArgs(2), func(s *session.Store, args []string) error {
			id, err := s.Find(args[0])
			if err != nil {
				return err
			}
			return s.Rename(id, strings.Join(args[1:], " "))
		}),
		sub("stats", "Count sessions, messages and tokens", cobra.NoArgs, func(s *session.Store, _ []string) error { return a.sessionStats(s) }),
		sub("index", "Finish indexing the history for search, which otherwise happens by itself", cobra.NoArgs, func(s *session.Store, _ []string) error { return a.indexHistory(s) }),
		a.repairCommand(),
	)
	return sessions
}

func (a *app) withSessions(use func(*session.Store) error) error {
	return a.withStores(func(stores *profile.Stores) error { return use(stores.Sessions) })
}

func (a *app) withStores(use func(*profile.Stores) error) error {
	home, err := a.home()
	if err != nil {
		return err
	}
	stores, err := profile.OpenStores(home, config.Audit{})
	if err != nil {
		return err
	}
	return errors.Join(use(stores), stores.Close())
}

func (a *app) completeSessions(*cobra.Command, []string, string) (ids []string, _ cobra.ShellCompDirective) {
	_ = a.withSessions(func(s *session.Store) error { // a shell has nowhere to show an error
		sessions, err := s.List(session.Scope{}, "", 50)
		for _, summary := range sessions {
			ids = append(ids, cobra.CompletionWithDesc(summary.ID, summary.Title))
		}
		return err
	})
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) listSessions(s *session.Store, source string, limit int, asJSON bool) error {
	sessions, err := s.List(session.Scope{}, source, limit)
	switch {
	case err != nil:
		return err
	case asJSON:
		return json.NewEncoder(a.stdout).Encode(append([]session.Summary{}, sessions...))
	case len(sessions) == 0:
		fmt.Fprintln(a.stderr, `No sessions yet. Start one with: hermes -z "your task"`)
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tLAST ACTIVE\tSOURCE\tMESSAGES\tTITLE")
	for _, row := range sessions {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", plain(row.ID), row.LastActive.Format("2006-01-02 15:04"), clip(row.Source, 20), row.Messages, row.Title)
	}
	return table.Flush()
}

func (a *app) searchSessions(ctx context.Context, s *session.Store, query string, limit int, asJSON bool) error {
	hits, err := s.Search(ctx, session.Search{Query: query}, limit, nil)
	switch {
	case err != nil:
		return err
	case asJSON:
		return json.NewEncoder(a.stdout).Encode(append([]session.Hit{}, hits...))
	case len(hits) == 0:
		fmt.Fprintln(a.stderr, "No message matches.")
	case len(hits) == limit:
		defer fmt.Fprintf(a.stderr, "These are the newest %d; -n 0 shows all.\n", limit)
	}
	out := bufio.NewWriter(a.stdout)
	for _, hit := range hits {
		fmt.Fprintf(out, "%s  %s  %s\n  %s: %s\n", plain(hit.Session), hit.When.Format("2006-01-02 15:04"), hit.Title, hit.From, hit.Snippet)
	}
	return out.Flush()
}

func (a *app) sessionStats(s *session.Store) error {
	totals, size, err := s.Stats()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SOURCE\tSESSIONS\tMESSAGES\tTOOL CALLS\tTOKENS IN\tTOKENS OUT")
	for _, t := range totals {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\t%d\n", clip(t.Source, 20), t.Sessions, t.Messages, t.ToolCalls, t.InputTokens, t.OutputTokens)
	}
	fmt.Fprintf(table, "\nDatabase size: %.1f MB\n", float64(size)/1e6)
	return table.Flush()
}

func (a *app) exportSessions(s *session.Store, path, name, source string) (err error) {
	var id string
	if name != "" {
		if id, err = s.Find(name); err != nil {
			return err
		}
	}
	if path == "-" || path == "/dev/stdout" {
		_, err = s.Export(a.stdout, id, source)
		return err
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: name one, or leave it out to use standard output", path)
	}
	home, err := a.home()
	if err != nil {
		return err
	}
	if profile.IsState(home, path) {
		return fmt.Errorf("%s is a place for the agent's own data, which an export would replace: name a .jsonl file, or one outside %s", path, home.Root)
	}
	file, err := atomicfile.Create(path, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Cleanup()) }()
	count, err := s.Export(file, id, source)
	if err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "Exported %d sessions to %s\n", count, path)
	return nil
}

func (a *app) deleteSessions(s *session.Store, ids []string, what string, yes bool) error {
	if !yes && len(ids) > 0 {
		if err := a.confirm("Erase " + what + "?"); err != nil {
			return err
		}
	}
	if err := s.Delete(ids...); err != nil {
		return err
	}
	fmt.Fprintln(a.stdout, "Erased", plain(what))
	return nil
}

func (a *app) printTranscript(w io.Writer, name string) error {
	return a.withSessions(func(s *session.Store) error { return writeTranscript(w, s, name) })
}

func writeTranscript(w io.Writer, s *session.Store, name string) error {
	id, err := s.Find(name)
	if err != nil {
		return err
	}
	messages, err := s.Transcript(id)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	indented := func(text string) {
		if text != "" {
			fmt.Fprintln(out, "  "+strings.ReplaceAll(plain(text), "\n", "\n  "))
		}
	}
	for _, message := range messages {
		fmt.Fprintln(out, message.Time.Format(time.DateTime), clip(string(message.From)+" "+message.ToolName, progressWidth))
		indented(message.Text)
		for range message.Images {
			indented("[picture]")
		}
		for _, call := range message.Calls {
			indented("> " + call.Name + " " + call.Arguments)
		}
	}
	return out.Flush()
}
