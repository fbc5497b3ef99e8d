package cli

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/store/session"
)

func (a *app) repairCommand() *cobra.Command {
	return &cobra.Command{Use: "repair", Short: "Rebuild the search indexes, and salvage a damaged database", Args: cobra.NoArgs,
		RunE: a.inHome(func(home config.Home, _ []string) error {
			done, err := session.Repair(home.Path("state.db"))
			if err != nil {
				return err
			}
			for _, table := range done.Tables {
				if !table.Whole {
					fmt.Fprintf(a.stdout, "%s: saved %d rows; the others cannot be read.\n", plain(table.Table), table.Rows)
				} else if table.Table == "sessions" || table.Table == "messages" {
					fmt.Fprintf(a.stdout, "%s: saved all %d rows.\n", table.Table, table.Rows)
				}
			}
			if done.Kept != "" {
				fmt.Fprintln(a.stdout, "A new state.db is in place. The damaged one is", plain(done.Kept))
			}
			return a.withSessions(a.indexHistory)
		})}
}

func (a *app) indexHistory(s *session.Store) error {
	shown := -1
	err := s.IndexAll(a.root.Context(), func(waiting, total int) {
		if percent := 100 - 100*waiting/total; percent != shown && isTerminal(a.stderr) {
			shown = percent
			fmt.Fprintf(a.stderr, "Indexing for search: %d%%\r", percent)
		}
	})
	if err == nil {
		fmt.Fprintln(a.stdout, "The search index is complete.")
	}
	return err
}

// leaveIndexing hands a large backlog to a process of its own, since this one is about to end.
func (a *app) leaveIndexing(home config.Home, s *session.Store) {
	if waiting, _, err := s.Backlog(); err != nil || waiting < session.LargeBacklog {
		return
	}
	self, err := os.Executable()
	if err == nil {
		indexer := exec.Command(self, "sessions", "index")
		indexer.Env = []string{"HERMES_HOME=" + home.Dir, "HOME=" + a.env["HOME"]}
		err = indexer.Start()
	}
	if err == nil { // or else the next start, or a search, goes on with it
		fmt.Fprintln(a.stderr, "Your history is being indexed for search in the background; `hermes status` shows how far that is.")
	}
}
