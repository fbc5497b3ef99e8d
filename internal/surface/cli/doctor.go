package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/advisory"
	"hermes/internal/ops/doctor"
	"hermes/internal/profile"
)

const reportWidth = 100

func (a *app) doctorCommand() *cobra.Command {
	var fix, asJSON bool
	var ack string
	command := &cobra.Command{
		Use: "doctor", Short: "Check the config, model, host and database, and say how to fix them", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if ack != "" {
				return a.ackAdvisory(ack)
			}
			home, err := a.home()
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return fmt.Errorf("the current directory is gone: %w", err)
			}
			subject := doctor.Subject{Home: home, Env: a.env, Load: a.config, Opening: profile.Opening{Surface: surface, Dir: dir}, Caller: localCaller()}
			subject.Caller.Surface, subject.AskOSV = "doctor", true
			findings, err := doctor.Run(command.Context(), subject, fix)
			count := map[doctor.Status]int{}
			for _, f := range findings {
				count[f.Status]++
			}
			if asJSON {
				err = errors.Join(err, a.printJSON(struct {
					Profile  string           `json:"profile"`
					Home     string           `json:"home"`
					Findings []doctor.Finding `json:"findings"`
					OK       bool             `json:"ok"`
				}{home.Profile, home.Dir, findings, count[doctor.Blocker] == 0}))
			} else {
				a.hang("", "Profile "+home.Profile+", in "+home.Dir)
				a.printFindings(findings)
				fmt.Fprintf(a.stdout, "\nBlockers: %d. Warnings: %d.\n", count[doctor.Blocker], count[doctor.Warning])
			}
			if count[doctor.Blocker] > 0 {
				return errors.Join(err, errors.New("the agent cannot work until the blockers are fixed"))
			}
			return err
		},
	}
	command.Flags().BoolVar(&fix, "fix", false, "make the safe repairs: file modes and the search index")
	command.Flags().StringVar(&ack, "ack", "", "silence the advisory with this `id`")
	command.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	return command
}

func (a *app) ackAdvisory(id string) error {
	cfg, err := a.config()
	if err == nil && !(advisory.Advisory{ID: id}).Acked(cfg) {
		err = config.Apply(cfg.Home, a.env, listEdit("security.acked_advisories", append(cfg.Security.AckedAdvisories, id)))
	}
	if err == nil {
		fmt.Fprintln(a.stdout, plain(id), "is silenced, in security.acked_advisories.")
	}
	return err
}

func (a *app) remindOfAdvisories(cfg *config.Config) {
	if line := advisory.Reminder(cfg); line != "" {
		fmt.Fprintln(a.stderr, "hermes:", plain(line))
	}
}

func (a *app) printFindings(findings []doctor.Finding) {
	const row = "%-12s%-9s"
	fmt.Fprintln(a.stdout)
	for _, f := range findings {
		if f.Status == doctor.Blocker {
			f.Status = "BLOCKER"
		}
		a.hang(fmt.Sprintf(row, f.Check, f.Status), f.Text)
		if f.Fixable {
			f.Fix = "hermes doctor --fix"
		}
		if f.Fix != "" {
			a.hang(fmt.Sprintf(row, "", "")+"fix: ", f.Fix)
		}
	}
}

func (a *app) printJSON(report any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}

// hang prints text after a label, wrapped so that it stays in its own column.
func (a *app) hang(label, text string) {
	indent := strings.Repeat(" ", len(label))
	for paragraph := range strings.SplitSeq(visible(text), "\n") {
		line := label
		for word := range strings.FieldsSeq(paragraph) {
			if len(line) > len(indent) && utf8.RuneCountInString(line+word) > reportWidth {
				fmt.Fprintln(a.stdout, strings.TrimRight(line, " "))
				line = indent
			}
			line += word + " "
		}
		fmt.Fprintln(a.stdout, strings.TrimRight(line, " "))
		label = indent
	}
}
