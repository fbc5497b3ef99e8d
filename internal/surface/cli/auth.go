package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

func (a *app) authCommand() *cobra.Command {
	// forProvider spells the first argument as the pools do.
	forProvider := func(run func(cfg *config.Config, args []string) error) func(*cobra.Command, []string) error {
		return a.withConfig(func(cfg *config.Config, args []string) (err error) {
			if len(args) > 0 && !slices.Contains(cfg.PoolProviders(), args[0]) {
				if args[0], err = provider.Canonical(cfg, args[0]); err != nil {
					return err
				}
			}
			return run(cfg, args)
		})
	}
	var key, label string
	add := &cobra.Command{Use: "add PROVIDER", Short: "Add a key, which is asked for or piped in", Args: cobra.ExactArgs(1), RunE: forProvider(func(cfg *config.Config, args []string) (err error) {
		if key = strings.TrimSpace(key); key == "" {
			key, err = a.readValue("the key")
		}
		if err == nil && strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
			err = usageErrorf("that is not one key: it holds a space, or a character that no key has")
		}
		if err == nil {
			err = cfg.AddPoolKey(args[0], label, key)
		}
		if err == nil {
			fmt.Fprintf(a.stdout, "Added key %d of %s.\n", len(cfg.Pool(args[0]))+1, args[0])
		}
		return err
	})}
	add.Flags().StringVar(&key, "api-key", "", "the key, where others may see it in your command line")
	add.Flags().StringVar(&label, "label", "", "a name for it")
	command := &cobra.Command{Use: "auth", Short: "Keep several keys for a provider, to go on with the next when one is spent", Args: cobra.NoArgs, RunE: forProvider(a.listKeys)}
	command.AddCommand(
		&cobra.Command{Use: "list [PROVIDER]", Aliases: []string{"status"}, Short: "List the keys, without showing them", Args: cobra.MaximumNArgs(1), RunE: forProvider(a.listKeys)},
		add,
		&cobra.Command{Use: "remove PROVIDER NUMBER", Short: "Remove a key", Args: cobra.ExactArgs(2), RunE: forProvider(func(cfg *config.Config, args []string) error {
			n, _ := strconv.Atoi(args[1])
			if n < 1 || n > len(cfg.Pool(args[0])) {
				return usageErrorf("give a number that `hermes auth list %s` shows", args[0])
			}
			return cfg.RemovePoolKeys(args[0], cfg.Pool(args[0])[n-1])
		})},
		&cobra.Command{Use: "logout PROVIDER", Short: "Remove all of a provider's pool; a key in .env stays", Args: cobra.ExactArgs(1), RunE: forProvider(func(cfg *config.Config, args []string) error {
			return cfg.RemovePoolKeys(args[0], cfg.Pool(args[0])...)
		})},
	)
	return command
}

func (a *app) listKeys(cfg *config.Config, wanted []string) error {
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "PROVIDER\tNUMBER\tLABEL\tENDS IN")
	row := func(name, number, label, key string) {
		if len(wanted) == 0 || wanted[0] == name {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", clip(name, 40), number, clip(label, 40), plain(key[len(key)-min(4, len(key)/5):]))
		}
	}
	for _, offer := range provider.Offers(cfg) {
		if key := cfg.Var(offer.KeyVar); key != "" {
			row(offer.Name, "-", offer.KeyVar, key)
		}
	}
	for _, name := range cfg.PoolProviders() {
		for i, key := range cfg.Pool(name) {
			row(name, strconv.Itoa(i+1), cmp.Or(key.Label, key.Source), key.Key)
		}
	}
	return table.Flush()
}
