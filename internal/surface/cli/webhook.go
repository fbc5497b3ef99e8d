package cli

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/job/webhook"
	"hermes/internal/profile"
	"hermes/internal/store/outbox"
	"hermes/internal/store/skills"
	"hermes/internal/store/webhooks"
	"hermes/internal/toolset/sendtool"
)

func (a *app) webhookCommand() *cobra.Command {
	command := &cobra.Command{Use: "webhook", Short: "Let signed events from other services start a turn or post a message"}
	command.AddCommand(a.subscribeCommand(), a.testWebhookCommand(), a.deliveriesCommand(),
		a.onRoutes(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the routes", Args: cobra.NoArgs}, a.listRoutes),
		a.onRoutes(&cobra.Command{Use: "remove NAME", Aliases: []string{"rm"}, Short: "Remove a route", Args: cobra.ExactArgs(1)}, func(book webhooks.Book, name string) error {
			err := book.Remove(name)
			if err == nil {
				fmt.Fprintf(a.stdout, "Removed %s.\n", plain(name))
			}
			return err
		}))
	return command
}

func (a *app) onRoutes(command *cobra.Command, run func(book webhooks.Book, name string) error) *cobra.Command {
	command.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := a.config()
		if err != nil {
			return err
		}
		name := strings.Join(args, "")
		if _, inConfig := cfg.Platforms.Webhook.Routes[name]; !inConfig {
			name = strings.Join(strings.Fields(strings.ToLower(name)), "-")
		}
		return run(webhooks.Book{Config: cfg}, name)
	}
	return command
}

func (a *app) warnIfDeaf(book webhooks.Book) {
	if !book.Config.Platforms.Webhook.Enabled {
		fmt.Fprintln(a.stderr, "Nothing listens yet: run `hermes config set platforms.webhook.enabled true`, and start `hermes gateway`.")
	}
}

func (a *app) subscribeCommand() *cobra.Command {
	var route config.WebhookRoute
	command := &cobra.Command{
		Use: "subscribe NAME", Aliases: []string{"add"}, Short: "Add a route, or replace one and keep its secret", Args: cobra.ExactArgs(1),
		Example: `  hermes webhook subscribe issues --events issues --deliver telegram --prompt "Sum up: {issue.title} {issue.body}"`,
	}
	flags, target := command.Flags(), &route.DeliverExtra
	flags.StringVar(&route.Prompt, "prompt", "", "the `template`, in which {a.b} is a field of the event")
	flags.StringSliceVar(&route.Events, "events", nil, "take only these kinds of event")
	flags.StringSliceVar(&route.Skills, "skills", nil, "follow these skills")
	flags.StringVar(&route.Deliver, "deliver", webhooks.Log, "the `target`: one of hermes send, or "+webhooks.GitHub)
	flags.StringVar((*string)(&target.Chat), "deliver-chat-id", "", "the `chat` on that platform, in place of its home channel")
	flags.BoolVar(&route.DeliverOnly, "deliver-only", false, "send the filled template, with no model")
	flags.StringVar(&route.Secret, "secret", "", "the secret that senders sign with (default: a new one)")
	flags.StringVar(&route.Description, "description", "", "a note for the list")
	flags.StringVar((*string)(&target.Repo), "repo", "", "the repository of a comment (default: the event's)")
	flags.StringVar((*string)(&target.Number), "pr-number", "", "the issue or pull request of a comment (default: {number})")
	return a.onRoutes(command, func(book webhooks.Book, name string) error {
		old, _ := book.Find(name) // there may be none
		route.Secret = cmp.Or(route.Secret, old.Secret, rand.Text())
		if route.Deliver == webhooks.GitHub {
			target.Repo, target.Number = cmp.Or(target.Repo, "{repository.full_name}"), cmp.Or(target.Number, "{number}")
		}
		for i, event := range route.Events {
			route.Events[i] = strings.TrimSpace(event)
		}
		err := withMail(book.Config, func(directory sendtool.Directory, _ *outbox.Outbox) error {
			_, err := webhook.Chats(directory, route.Deliver, *target)
			return err
		})
		for i, skill := range route.Skills {
			route.Skills[i] = strings.TrimSpace(skill)
			_, missing := skills.NewLibrary(book.Config).Find(route.Skills[i])
			err = errors.Join(err, missing)
		}
		if err == nil {
			err = book.Subscribe(name, route)
		}
		if err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "URL:    %s\nSecret: %s\n", book.URL(name), plain(route.Secret))
		a.warnIfDeaf(book)
		return nil
	})
}

func (a *app) listRoutes(book webhooks.Book, _ string) error {
	routes, err := book.Routes()
	if len(routes) == 0 && err == nil {
		fmt.Fprintln(a.stdout, "There are no routes; `hermes webhook subscribe NAME` adds one.")
	}
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		route := routes[name]
		text := fmt.Sprintf("%s\n  url:     %s\n  events:  %s\n  deliver: %s%s\n",
			strings.TrimSpace(name+map[bool]string{true: " (config.yaml)"}[route.InConfig]+"  "+route.Description), book.URL(name), cmp.Or(strings.Join(route.Events, ", "), "all"),
			strings.TrimSuffix(route.Deliver+":"+string(route.DeliverExtra.Chat), ":"), map[bool]string{true: ", with no model"}[route.DeliverOnly])
		if route.Broken != nil {
			text += "  takes nothing: " + route.Broken.Error() + "\n"
		}
		fmt.Fprint(a.stdout, plain(text))
	}
	a.warnIfDeaf(book)
	return err
}

func (a *app) testWebhookCommand() *cobra.Command {
	var payload, kind string
	command := &cobra.Command{Use: "test NAME", Short: "Send a route a signed event, through the running gateway", Args: cobra.ExactArgs(1)}
	command.Flags().StringVar(&payload, "payload", "", "the event, as `JSON`")
	command.Flags().StringVar(&kind, "event", "", "its kind (default: the first that the route takes)")
	return a.onRoutes(command, func(book webhooks.Book, name string) error {
		route, err := book.Find(name)
		if err = cmp.Or(err, route.Broken); err != nil {
			return err
		}
		payload = cmp.Or(payload, fmt.Sprintf(`{"test":true,"message":"A test of this route","time":%q}`, time.Now().Format(time.RFC3339Nano)))
		request, err := http.NewRequestWithContext(command.Context(), http.MethodPost, book.URL(name), strings.NewReader(payload))
		if err != nil {
			return err
		}
		request.Header.Set("X-GitHub-Event", cmp.Or(kind, append(route.Events, "test")[0]))
		webhook.Sign(request.Header, route.Secret, []byte(payload), time.Now())
		response, err := (&http.Client{Transport: &http.Transport{}, Timeout: time.Minute}).Do(request)
		if err != nil {
			a.warnIfDeaf(book)
			return fmt.Errorf("%w; is `hermes gateway` running?", err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(io.LimitReader(response.Body, 4096))
		answer := response.Status + " " + strings.TrimSpace(string(body))
		if response.StatusCode >= http.StatusMultipleChoices {
			return errors.New(answer)
		}
		fmt.Fprintln(a.stdout, plain(answer))
		return err
	})
}

func (a *app) deliveriesCommand() *cobra.Command {
	var asJSON bool
	var limit int
	command := &cobra.Command{Use: "history [NAME]", Short: "Show what came of the last deliveries", Args: cobra.MaximumNArgs(1)}
	command.Flags().BoolVar(&asJSON, "json", false, "print them as JSON")
	command.Flags().IntVarP(&limit, "limit", "n", 20, "show so many")
	return a.onRoutes(command, func(book webhooks.Book, name string) error {
		stores, err := profile.OpenStores(book.Config.Home, config.Audit{})
		if err != nil {
			return err
		}
		defer stores.Close()
		queue, err := webhooks.OpenQueue(stores.DB)
		if err != nil {
			return err
		}
		deliveries, err := queue.History(name, limit)
		if asJSON {
			return errors.Join(err, json.NewEncoder(a.stdout).Encode(append([]webhooks.Delivery{}, deliveries...)))
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "RECEIVED\tROUTE\tEVENT\tSTATUS\tSESSION\tCAUSE")
		for _, d := range deliveries {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", d.Received.In(book.Config.Location()).Format(time.DateTime), clip(d.Route, 64), clip(d.Event, 30), d.Status, d.Session, clip(d.Error, 300))
		}
		return errors.Join(err, table.Flush())
	})
}
