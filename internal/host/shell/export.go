package shell

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"hermes/internal/host"
)

// Export sets a variable for the commands that follow. Its value appears on no command line.
func (s *Shell) Export(ctx context.Context, name, value string) error {
	if name == "" || strings.Trim(strings.ToUpper(name), "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") != "" {
		return fmt.Errorf("%q is not the name of a variable", name)
	}
	facts, err := s.host.Facts(ctx)
	if err != nil {
		return err
	}
	command := "export " + name + "=" + host.Quote(value)
	if facts.OS == "windows" {
		command = fmt.Sprintf("$env:%s = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('%s'))", name, base64.StdEncoding.EncodeToString([]byte(value)))
	}
	result, err := s.Run(ctx, Request{Command: command, Output: io.Discard, Timeout: answerTimeout})
	if err = cmp.Or(err, result.Stopped); err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("the shell refused to set %s", name)
	}
	return err
}
