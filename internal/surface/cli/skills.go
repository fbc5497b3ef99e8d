package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/ops/skillhub"
	"hermes/internal/store/skills"
)

func (a *app) skillsCommand() *cobra.Command {
	sub := func(use, short string, count int, run func(*cobra.Command, *config.Config, []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(count), RunE: func(command *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			return run(command, cfg, args)
		}}
	}
	var job skillhub.Install
	install := sub("install SOURCE", "Scan and add a skill from a folder, a git URL or the URL of a SKILL.md", 1, func(command *cobra.Command, cfg *config.Config, args []string) error {
		job.Source = args[0]
		name, dir, err := job.Run(command.Context(), cfg)
		if err == nil {
			fmt.Fprintln(a.stdout, plain("Installed "+name+" in "+dir))
		}
		return err
	})
	install.Flags().StringVar(&job.Pick, "name", "", "the skill to take, where the source holds several")
	install.Flags().BoolVar(&job.Force, "force", false, "replace a skill of the same name, or add one much like another")
	list := sub("list", "List the skills", 0, func(_ *cobra.Command, cfg *config.Config, _ []string) error {
		return a.listSkills(skills.NewLibrary(cfg))
	})

	command := &cobra.Command{Use: "skills", Short: "Manage the procedures that the agent can load", Args: cobra.NoArgs, RunE: list.RunE}
	command.AddCommand(list, install,
		sub("inspect NAME", "Print a skill and the names of its files", 1, func(_ *cobra.Command, cfg *config.Config, args []string) error {
			return a.inspectSkill(skills.NewLibrary(cfg), args[0])
		}),
		sub("uninstall NAME", "Move a skill to the archive", 1, func(_ *cobra.Command, cfg *config.Config, args []string) error {
			dir, err := skills.NewLibrary(cfg).Remove(args[0])
			if err == nil {
				fmt.Fprintln(a.stdout, plain("Moved to "+dir))
			}
			return err
		}),
		sub("audit", "Report broken, duplicate and unused skills", 0, func(_ *cobra.Command, cfg *config.Config, _ []string) error {
			return a.auditSkills(skills.NewLibrary(cfg))
		}),
	)
	return command
}

func (a *app) listSkills(library skills.Library) error {
	records, err := library.Records()
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tFROM\tUSES\tDESCRIPTION")
	for _, skill := range library.All() {
		if skill.Broken != nil {
			skill.Description = "broken; see `hermes skills audit`"
		} else if library.Disabled(skill, surface) {
			skill.Description = "(off) " + skill.Description
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", clip(skill.Name, 64), skill.Origin, records[skill.Name].Uses, clip(skill.Description, 80))
	}
	return table.Flush()
}

func (a *app) inspectSkill(library skills.Library, name string) error {
	skill, err := library.Find(name)
	if err != nil {
		return err
	}
	body, err := skill.Instructions()
	if err != nil {
		return err
	}
	linked, err := skill.Linked()
	orNone := func(list []string) string { return cmp.Or(strings.Join(list, ", "), "none") }
	fmt.Fprint(a.stdout, plain(fmt.Sprintf("%s: %s\nFrom: %s\nFiles: %s\nVariables: %s\n\n%s\n", skill.Name, skill.Description,
		cmp.Or(skill.Dir, string(skill.Origin)), orNone(linked), orNone(skill.RequiredVariables()), body)))
	return err
}

func (a *app) auditSkills(library skills.Library) error {
	findings, err := skillhub.Audit(library, time.Now())
	if err != nil {
		return err
	}
	if len(findings) == 0 {
		fmt.Fprintln(a.stdout, "Nothing to report.")
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for _, finding := range findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", finding.Kind, clip(finding.Skill, 64), clip(finding.Text, 400))
	}
	if err = table.Flush(); slices.ContainsFunc(findings, func(f skillhub.Finding) bool { return f.Kind == skillhub.Broken }) {
		err = errors.New("some skills are broken")
	}
	return err
}
