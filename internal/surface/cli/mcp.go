package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/profile"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway"
	"hermes/internal/surface/mcp"
	"hermes/internal/toolset/mcptool"
	"hermes/internal/toolset/sendtool"
)

func (a *app) mcpCommand() *cobra.Command {
	type action func(ctx context.Context, cfg *config.Config, name string) error
	// With a NAME in its use, a command takes a server that exists.
	sub := func(use, short string, run action, aliases ...string) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Aliases: aliases, Args: cobra.ExactArgs(strings.Count(use, "NAME")), RunE: func(command *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			name := strings.Join(args, "")
			if _, exists := cfg.MCPServers[name]; !exists && len(args) > 0 {
				return fmt.Errorf("there is no MCP server %q; `hermes mcp list` shows them", name)
			}
			ctx, stop := a.untilPeerLeaves(command.Context())
			defer stop()
			return run(ctx, cfg, name)
		}}
	}
	serve := sub("serve", "Offer this profile's chat conversations to an MCP client, on standard input and output", a.serveMCP)
	serve.Flags().BoolP("verbose", "v", false, "")
	_ = serve.Flags().MarkHidden("verbose") // clients' settings from the Python Hermes may have it
	command := &cobra.Command{Use: "mcp", Short: "Manage MCP servers, or be one", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error { return command.Help() }}
	command.AddCommand(
		a.addMCPCommand(),
		sub("remove NAME", "Remove a server and its login", a.removeMCP, "rm"),
		sub("list", "List the servers, without connecting", a.listMCP, "ls"),
		sub("test NAME", "Connect to a server and list its tools", a.testMCP),
		sub("login NAME", "Log in to a server that uses OAuth", a.loginMCP),
		serve,
	)
	return command
}

type mcpFlags struct {
	url, command, auth, transport  string
	env, headers, include, exclude []string
}

func (a *app) addMCPCommand() *cobra.Command {
	var f mcpFlags
	command := &cobra.Command{
		Use: "add NAME (--url URL | --command PROGRAM [--args ARG...])", Short: "Add a server, and try it", Args: cobra.MinimumNArgs(1),
		Example: "  hermes mcp add files --include read_file --command npx --args -y @modelcontextprotocol/server-filesystem /srv/docs\n" +
			"  hermes mcp add tracker --url https://mcp.example.com/mcp --auth oauth",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 && (command.ArgsLenAtDash() != 1 || f.command == "") {
				return usageErrorf("unexpected %q: a program's arguments come last, after --args", args[1])
			}
			ctx, stop := a.untilPeerLeaves(command.Context())
			defer stop()
			return a.addMCP(ctx, args[0], args[1:], f)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.url, "url", "", "the `address` of a Streamable HTTP or SSE server")
	flags.StringVar(&f.command, "command", "", "the `program` of a stdio server; all that follows --args goes to it")
	flags.StringVar(&f.auth, "auth", "", "oauth, or header to be asked for a bearer token")
	flags.StringVar(&f.transport, "transport", "", "http or sse, instead of trying both")
	flags.StringArrayVar(&f.env, "env", nil, "a `NAME=VALUE` for the program; a secret is kept in .env")
	flags.StringArrayVar(&f.headers, "header", nil, "a `NAME: VALUE` for each request; a secret is kept in .env")
	flags.StringSliceVar(&f.include, "include", nil, "offer only these `tools`, separated by commas")
	flags.StringSliceVar(&f.exclude, "exclude", nil, "offer all but these `tools`")
	command.MarkFlagsOneRequired("url", "command")
	for _, pair := range [][]string{{"url", "command"}, {"include", "exclude"}, {"url", "env"}, {"command", "auth"}, {"command", "header"}, {"command", "transport"}} {
		command.MarkFlagsMutuallyExclusive(pair...)
	}
	return command
}

func (a *app) addMCP(ctx context.Context, name string, args []string, f mcpFlags) error {
	cfg, err := a.config()
	if err != nil {
		return err
	}
	if plainName := strings.ReplaceAll(name, "-", "_"); name == "" || config.MCPName(name) != plainName {
		return usageErrorf("a server's name takes letters, digits, - and _")
	} else if _, exists := cfg.MCPServers[name]; exists {
		return fmt.Errorf("there is an MCP server %s already; `hermes mcp remove %[1]s` first, or use `hermes config edit`", name)
	}
	if f.auth == "header" && f.headers == nil {
		token, err := a.askSecret(ctx, "its bearer token")
		if err != nil || token == "" {
			return cmp.Or(err, errors.New("no token was given, so nothing was added"))
		}
		f.headers = []string{"Authorization: Bearer " + strings.TrimPrefix(token, "Bearer ")}
	}
	var edits []config.Edit
	set := func(key, value string) {
		if value != "" && value != "null" && value != "[]" {
			edits = append(edits, config.Edit{Key: "mcp_servers." + name + "." + key, Value: value})
		}
	}
	list := func(items []string) string {
		text, _ := json.Marshal(items) // only strings
		return string(text)
	}
	set("command", f.command)
	set("args", list(args))
	set("url", f.url)
	set("transport", f.transport)
	set("auth", f.auth)
	set("tools.include", list(f.include))
	set("tools.exclude", list(f.exclude))
	for _, group := range []struct {
		key, separator string
		pairs          []string
	}{{"env", "=", f.env}, {"headers", ":", f.headers}} {
		for _, pair := range group.pairs {
			key, value, _ := strings.Cut(pair, group.separator)
			if key, value = strings.TrimSpace(key), strings.TrimSpace(value); value == "" || strings.Contains(key, ".") {
				return usageErrorf("each entry of %s is NAME%sVALUE, with no dot in the name", group.key, group.separator)
			}
			set(group.key+"."+key, value)
		}
	}
	if err := config.Apply(cfg.Home, cfg.Inherited, edits...); err != nil {
		return err
	}
	fmt.Fprintf(a.stdout, "Added %s. %s\n", name, mcptool.WhereServersRun)
	if cfg, err = cfg.Reload(); err != nil {
		return err
	} else if cfg.MCPServers[name].Auth == "oauth" {
		fmt.Fprintf(a.stdout, "Now run `hermes mcp login %s`.\n", name)
		return nil
	}
	if err := a.testMCP(ctx, cfg, name); err != nil {
		return fmt.Errorf("it is saved, but does not work yet: %w", err)
	}
	return nil
}

func (a *app) removeMCP(_ context.Context, cfg *config.Config, name string) error {
	change, err := config.Unset(cfg.Home, cfg.Inherited, "mcp_servers."+name)
	if err != nil {
		return err
	} else if len(change.Files) == 0 {
		return fmt.Errorf("%s could not be removed; use `hermes config edit`", name)
	}
	fmt.Fprintf(a.stdout, "Removed %s.\n", plain(name))
	return mcptool.Forget(cfg.Home, name)
}

func (a *app) listMCP(_ context.Context, cfg *config.Config, _ string) error {
	if len(cfg.MCPServers) == 0 {
		fmt.Fprintln(a.stdout, "There are no MCP servers; `hermes mcp add` adds one.")
		return nil
	}
	masker, table := maskerOf(cfg), tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tTOOLS\tSERVER")
	for _, name := range cfg.MCPNames() {
		server, state, tools := cfg.MCPServers[name], "off", "all"
		if server.Enabled {
			state = "on"
		}
		if filter := server.Tools; filter.Include != nil {
			tools = cmp.Or(strings.Join(filter.Include, ", "), "none")
		} else if len(filter.Exclude) > 0 {
			tools = "all but " + strings.Join(filter.Exclude, ", ")
		}
		where := cmp.Or(publicURL(server.URL), server.Command+" "+strings.Join(server.Args, " "))
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", clip(name, 40), state, clip(tools, 40), clip(masker.Mask(where), 100))
	}
	return table.Flush()
}

func (a *app) testMCP(ctx context.Context, cfg *config.Config, name string) error {
	state := mcptool.Try(ctx, cfg, name)[0]
	if state.Err != nil {
		return state.Err
	}
	masker, table := maskerOf(cfg), tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s: %s\n", plain(name), state.Offer.Summary())
	for _, t := range state.Offer.Tools {
		fmt.Fprintf(table, "  %s\t%s\n", clip(t.Name, 100), clip(masker.Mask(t.Description), 70))
	}
	err := table.Flush()
	for _, problem := range state.Offer.Problems {
		err = errors.Join(err, errors.New(problem))
	}
	return err
}

func (a *app) serveMCP(ctx context.Context, cfg *config.Config, _ string) error {
	stores, err := profile.OpenStores(cfg.Home, config.Audit{})
	if err != nil {
		return err
	}
	defer stores.Close()
	in, out, err := stores.Mail()
	if err != nil {
		return err
	}
	bridge := mcp.Bridge{
		Directory: sendtool.Directory{Config: cfg, Inbox: in}, Sessions: stores.Sessions, Version: a.root.Version,
		Send: func(ctx context.Context, letter *outbox.Letter) error {
			return gateway.Send(ctx, cfg, adapters(), out, []*outbox.Letter{letter})
		},
	}
	if cfg.Security.RedactSecrets {
		bridge.Masker = maskerOf(cfg)
	}
	return bridge.Serve(ctx, a.stdin, a.stdout)
}
