package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/profile"
	"hermes/internal/store/outbox"
	"hermes/internal/surface/gateway"
	"hermes/internal/toolset/sendtool"
)

type sendFlags struct {
	to, file, subject   string
	list, quiet, asJSON bool
}

func (a *app) sendCommand() *cobra.Command {
	var f sendFlags
	command := &cobra.Command{
		Use: "send [TEXT]", Short: "Send a message to a chat, with no model; a line MEDIA:PATH attaches a file",
		Example: "  hermes send --to telegram \"the backup is done\"\n  df -h | hermes send --to slack:#ops --subject Disks",
		RunE: func(command *cobra.Command, args []string) error {
			cfg, err := a.config()
			if err != nil {
				return err
			}
			return withMail(cfg, func(directory sendtool.Directory, box *outbox.Outbox) error {
				if f.list {
					return a.listTargets(directory, args, f.asJSON)
				}
				return a.send(command.Context(), directory, box, f, strings.Join(args, " "))
			})
		},
	}
	flags := command.Flags()
	flags.StringVarP(&f.to, "to", "t", "", "the `target`: PLATFORM for its home channel, PLATFORM:CHAT[:THREAD] or PLATFORM:#NAME")
	flags.StringVarP(&f.file, "file", "f", "", "take the text from this `path`, or from standard input for -")
	flags.StringVarP(&f.subject, "subject", "s", "", "put this line before the text")
	flags.BoolVarP(&f.list, "list", "l", false, "list the targets, of one platform if it is named")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "print nothing unless it fails")
	flags.BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	return command
}

func withMail(cfg *config.Config, use func(sendtool.Directory, *outbox.Outbox) error) error {
	stores, err := profile.OpenStores(cfg.Home, config.Audit{})
	if err != nil {
		return err
	}
	in, out, err := stores.Mail()
	if err == nil {
		err = use(sendtool.Directory{Config: cfg, Inbox: in}, out)
	}
	return errors.Join(err, stores.Close())
}

func (a *app) listTargets(directory sendtool.Directory, platforms []string, asJSON bool) error {
	entries, err := directory.List()
	if err != nil {
		return err
	}
	entries = slices.DeleteFunc(entries, func(entry sendtool.Entry) bool {
		return len(platforms) > 0 && !strings.HasPrefix(entry.Target, strings.ToLower(platforms[0])+":")
	})
	if asJSON {
		return json.NewEncoder(a.stdout).Encode(append([]sendtool.Entry{}, entries...))
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TARGET\tNAME\tHOME")
	for _, entry := range entries {
		fmt.Fprintf(table, "%s\t%s\t%s\n", clip(entry.Target, 100), clip(entry.Name, 60), map[bool]string{true: "yes"}[entry.Home])
	}
	return table.Flush()
}

func (a *app) send(ctx context.Context, directory sendtool.Directory, box *outbox.Outbox, f sendFlags, text string) error {
	to, err := directory.Resolve(f.to)
	if err != nil {
		return err
	}
	message, err := a.messageToSend(f, text)
	if err != nil {
		return err
	}
	var letters []*outbox.Letter
	if cfg := directory.Config; strings.TrimSpace(message.Text) != "" {
		if cfg.Security.RedactSecrets {
			message.Text = maskerOf(cfg).Mask(message.Text)
		}
		letters = append(letters, &outbox.Letter{Address: to, Text: message.Text})
	}
	files, err := local.New(nil).Files(ctx)
	if err != nil {
		return err
	}
	for _, name := range message.Paths {
		dir, _ := os.Getwd() // only a relative path needs it, and then fails by itself
		data, err := host.ReadFile(files, host.Join(host.Facts{OS: runtime.GOOS, Home: a.env["HOME"]}, dir, name), sendtool.MaxFileBytes)
		if err != nil {
			return fmt.Errorf("nothing was sent: %w", err)
		}
		letters = append(letters, &outbox.Letter{Address: to, File: message.File(name, data)})
	}
	if len(letters) == 0 {
		return usageErrorf("there is nothing to send: give the text, a --file, or pipe it in")
	}
	if err := gateway.Send(ctx, directory.Config, adapters(), box, letters); err != nil || f.quiet {
		return err
	} else if f.asJSON {
		return json.NewEncoder(a.stdout).Encode(struct {
			Success bool   `json:"success"`
			Target  string `json:"target"`
		}{true, to.String()})
	}
	fmt.Fprintln(a.stdout, "Sent to", plain(to.String()))
	return nil
}

// messageToSend honours MEDIA: only in what the user typed. Piped text may be a log that anyone can write to.
func (a *app) messageToSend(f sendFlags, text string) (sendtool.Message, error) {
	message := sendtool.Parse(text)
	var source io.Reader
	if f.file == "-" || f.file == "" && text == "" && !isTerminal(a.stdin) {
		source = a.stdin
	} else if f.file != "" {
		file, err := os.Open(f.file)
		if err != nil {
			return message, err
		}
		defer file.Close()
		source = file
	}
	if source != nil {
		body, err := readText(source, maxValueBytes)
		if err != nil {
			return message, fmt.Errorf("the text: %w; attach it with MEDIA:PATH instead", err)
		}
		message.Text += "\n\n" + strings.ReplaceAll(string(body), "\r\n", "\n")
	}
	message.Text = strings.Trim(f.subject+"\n\n"+strings.Trim(message.Text, "\n"), "\n")
	return message, message.Check()
}
