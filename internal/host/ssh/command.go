package ssh

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"mvdan.cc/sh/v3/syntax"

	"hermes/internal/host"
)

// bootstrap is all that the user's default shell is sent, and it reads alike in sh, fish and
// csh. The command follows as one line of input, where ps does not show it. A new sh's IFS
// ends in a newline, which is how that line spells one.
const bootstrap = `exec /bin/sh -c '_h_n=${IFS#??}; IFS= read -r _h_l && eval "$_h_l"'`

// rawTerminal lets that line through a terminal unseen, unchanged and at any length.
func rawTerminal() string {
	var modes []byte
	for _, mode := range []byte{ssh.ECHO, ssh.ICANON, ssh.ISIG, ssh.ICRNL, ssh.IXON, ssh.IEXTEN} {
		modes = append(modes, mode, 0, 0, 0, 0)
	}
	return string(modes) + "\x00"
}

const restoreTerminal = "stty echo icanon isig icrnl ixon iexten; "

// commandLine returns the line for bootstrap. It runs login, which is shell text, and then
// becomes the command. Just before that it sends key between NULs on each stream, on standard
// output with the process id or with why it cannot start.
func commandLine(command host.Command, login, key string) (string, error) {
	if strings.Contains(strings.Join(slices.Concat(command.Args, command.Env, []string{command.Dir}), ""), "\x00") {
		return "", errors.New("a command cannot hold a NUL byte")
	}
	var line strings.Builder
	if command.PTY {
		line.WriteString(restoreTerminal)
	}
	fmt.Fprintf(&line, `_h_say() { printf '\000%s%%s\000' "$1"; }; `, key)
	if login != "" {
		fmt.Fprintf(&line, "_h_p=$PWD; command eval %s 2>/dev/null; PWD=$_h_p; ", quoteLine(login))
	}
	for _, pair := range command.Env {
		if name, _, _ := strings.Cut(pair, "="); !syntax.ValidName(name) {
			return "", fmt.Errorf("%q cannot be the name of a variable in a shell", name)
		}
		fmt.Fprintf(&line, "export %s; ", quoteLine(pair))
	}
	require := func(test, subject, problem string) {
		fmt.Fprintf(&line, "%s %s >/dev/null 2>&1 || { _h_say %s; exit 127; }; ", test, quoteLine(subject), quoteLine(subject+problem))
	}
	if command.Dir != "" {
		require("cd --", command.Dir, " does not exist or cannot be entered")
	}
	require("command -v --", command.Args[0], ": no such program")
	line.WriteString(`unset OLDPWD; _h_say $$; `)
	if !command.PTY {
		line.WriteString("_h_say >&2; ")
	}
	line.WriteString("exec")
	for _, arg := range command.Args {
		line.WriteString(" " + quoteLine(arg))
	}
	return line.String() + "    \n", nil // the padding keeps a broken character from taking the newline
}

func quoteLine(text string) string { return strings.ReplaceAll(host.Quote(text), "\n", `'"$_h_n"'`) }
