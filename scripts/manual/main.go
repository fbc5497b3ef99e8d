// Command manual writes the references under docs/ from the code, or with -man prints the man page.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/surface/cli"
)

const generated = "<!-- Made from the code by `make docs`. -->\n"

func main() {
	man := flag.Bool("man", false, "print the man page")
	if flag.Parse(); *man {
		fmt.Print(manPage())
		return
	}
	for path, text := range references() {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

func references() map[string]string {
	return map[string]string{"docs/reference/commands.md": commandReference(), "docs/reference/settings.md": settingReference()}
}

func commands(from *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{from}
	for _, inner := range from.Commands() {
		if !inner.Hidden {
			all = append(all, commands(inner)...)
		}
	}
	return all
}

func commandReference() string {
	var page strings.Builder
	page.WriteString(generated + "# Every command\n\nEach also takes `--profile`, `--ignore-user-config` and `--help`.\n")
	for _, c := range commands(cli.Commands()) {
		usage := strings.TrimSuffix(c.UseLine(), " [flags]")
		if !c.HasParent() || !c.Parent().HasParent() {
			fmt.Fprintf(&page, "\n## %s\n", c.CommandPath())
		}
		fmt.Fprintf(&page, "\n`%s`: %s.\n", usage, c.Short)
		if flags := c.LocalFlags().FlagUsages(); flags != "" {
			fmt.Fprintf(&page, "\n```text\n%s```\n", flags)
		}
	}
	return page.String()
}

func settingReference() string {
	var page strings.Builder
	page.WriteString(generated + "# Every setting\n\n[Configuration](../configuration.md) says how they are read, and each topic's page what they mean. " +
		"`NAME` is a key of your own, and `N` a place in a list.\n\n| Key | Takes | Default | Variable |\n|---|---|---|---|\n")
	code := func(text string) string { return strings.TrimPrefix("`"+text+"`", "``") }
	for _, r := range config.References() {
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s |\n", r.Key, r.Takes, code(r.Default), code(r.Variable))
	}
	return page.String()
}

func manPage() string {
	roff := strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "\n'", "\n\\&'").Replace
	root := cli.Commands()
	var page strings.Builder
	fmt.Fprintf(&page, ".TH HERMES 1\n.SH NAME\nhermes \\- %s\n.SH SYNOPSIS\n.B hermes\n[command] [flags]\n.SH EXAMPLES\n.nf\n%s\n.fi\n.SH COMMANDS\n", root.Short, roff(root.Example))
	for _, c := range commands(root) {
		fmt.Fprintf(&page, ".TP\n\\fB%s\\fR\n%s.\n.nf\n%s.fi\n", roff(strings.TrimSuffix(c.UseLine(), " [flags]")), roff(c.Short), roff(c.LocalFlags().FlagUsagesWrapped(100)))
	}
	page.WriteString(".SH FILES\n.TP\n~/.hermes/config.yaml\nSettings.\n.TP\n~/.hermes/.env\nSecrets.\n.TP\n~/.hermes/state.db\nSessions.\n" +
		".SH ENVIRONMENT\n.TP\nHERMES_HOME\nThe folder to use in place of ~/.hermes.\n")
	return page.String()
}
