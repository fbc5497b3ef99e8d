package ssh

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"sync/atomic"

	"hermes/internal/host"
)

// windowsBootstrap follows the name of a PowerShell. It reads alike in cmd.exe, PowerShell and
// bash, any of which may be the default shell. The script follows as one line of input, clear of
// code pages and of cmd's limit of 8,191 characters.
//
// -EncodedCommand would turn errors into CLIXML. Without -InputFormat None, Windows PowerShell
// takes the input for itself. Without the last statement, a default shell that is PowerShell
// turns each failure into 1.
const windowsBootstrap = ` -NoLogo -NoProfile -NonInteractive -InputFormat None -ExecutionPolicy Bypass -Command ` +
	`"& ([scriptblock]::Create([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String([Console]::In.ReadLine()))))" ; exit $LASTEXITCODE`

// windowsPrelude sets UTF-8, also for the programs that share the console.
const windowsPrelude = `$global:ProgressPreference = 'SilentlyContinue'
$global:OutputEncoding = New-Object Text.UTF8Encoding $false
[Console]::OutputEncoding = $OutputEncoding
[Console]::InputEncoding = $OutputEncoding
`

// windowsWarden is wardenScript for Windows, whose sshd also leaves processes running when a
// connection ends. Holding a process's handle keeps its number from being given to another.
const windowsWarden = `$ErrorActionPreference = 'SilentlyContinue'
$system = Get-ItemProperty 'HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion'
$release = 'Windows'
if ($system) { $release = "$($system.ProductName) build $($system.CurrentBuild)" }
$facts = $env:OS, $env:COMPUTERNAME, $env:PROCESSOR_ARCHITECTURE, $env:USERNAME, $env:USERPROFILE, "$release, PowerShell $($PSVersionTable.PSVersion)"
[Console]::Out.Write([char]0 + 'facts' + ($facts -join [char]10) + [char]0)
$watched = @{}
function Stop-Tree($process) { if ($process -and -not $process.HasExited) { $null = taskkill.exe /F /T /PID $process.Id 2>&1 } }
while ($line = [Console]::In.ReadLine()) {
	$verb, $id = $line.Split(' ')
	switch ($verb) {
		watch { $watched[$id] = Get-Process -Id $id; $null = $watched[$id].Handle }
		forget { if ($watched[$id]) { $watched[$id].Dispose() }; $watched.Remove($id) }
		kill { Stop-Tree $watched[$id] }
	}
}
foreach ($process in $watched.Values) { Stop-Tree $process }`

// greetWindows is greet for a server that calls itself Windows. It picks the newer PowerShell.
func (c *connection) greetWindows() (err error) {
	for _, c.powerShell = range []string{"pwsh.exe", "powershell.exe"} {
		var s *session
		if s, err = c.open(); err != nil {
			return err
		}
		c.warden, err = s.start(host.Command{Args: []string{host.PowerShell, windowsWarden}}, "", new(atomic.Uint64))
		if err == nil || errors.Is(err, errLost) {
			break
		}
	}
	if err != nil {
		return err
	}
	go lastWords(c.warden.stderr)
	report, err := readMarked(c.warden.stdout, "facts")
	if err != nil {
		return errLost
	}
	lines := strings.Split(report, "\n")
	if len(lines) != 6 || lines[0] != "Windows_NT" || !host.HasDrive(lines[4]) {
		return fmt.Errorf("PowerShell gave %q, which does not describe a Windows system", report)
	}
	c.facts = host.Facts{OS: "windows", Hostname: lines[1], Arch: strings.ToLower(lines[2]), User: lines[3], Release: lines[5]}
	c.facts.Home = host.Abs(c.facts, "", lines[4])
	return nil
}

// windowsScript returns the line for windowsBootstrap. Like commandLine's, it sends key on each stream.
func windowsScript(command host.Command, key string) (string, error) {
	switch {
	case command.PTY:
		return "", errors.New("pty is not supported on a Windows host; run the command without it")
	case len(command.Args) != 2 || command.Args[0] != host.PowerShell || command.Dir != "":
		return "", fmt.Errorf("the host runs Windows, which has no %s", command.Args[0])
	}
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	var script strings.Builder
	script.WriteString(windowsPrelude)
	for _, pair := range command.Env {
		name, value, _ := strings.Cut(pair, "=")
		const text = "[Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('%s'))"
		fmt.Fprintf(&script, "[Environment]::SetEnvironmentVariable("+text+", "+text+")\n", encode(name), encode(value))
	}
	fmt.Fprintf(&script, "[Console]::Out.Write(\"`0%[1]s$PID`0\"); [Console]::Error.Write(\"`0%[1]s`0\")\n%s", key, command.Args[1])
	return encode(script.String()) + "\n", nil
}

// startPowerShell is start on Windows.
func (s *session) startPowerShell(command host.Command, changes *atomic.Uint64) (*process, error) {
	key := rand.Text()
	line, err := windowsScript(command, key)
	if err == nil {
		err = s.request("exec", struct{ Line string }{s.conn.powerShell + windowsBootstrap})
	}
	if err != nil {
		return nil, err
	}
	p := &process{session: s, stdout: bufio.NewReader(s), stderr: bufio.NewReader(s.Stderr()), changes: changes}
	p.stdin = &input{process: p, closed: make(chan struct{})}
	_, _ = p.Write([]byte(line)) // if it fails, the output tells why
	answer, err := readMarked(p.stdout, key)
	if err != nil {
		if <-s.exited; s.err != nil {
			return nil, s.err
		}
		return nil, fmt.Errorf("it runs Windows, but %s did not start, and said %q; the account needs PowerShell 5.1 or later in full language mode, and no forced command",
			s.conn.powerShell, strings.TrimSpace(answer+" "+lastWords(p.stderr)))
	}
	_, _ = readMarked(p.stderr, key)
	p.pid, err = strconv.Atoi(answer)
	return p, err
}

// windows is false until the host has been reached.
func (h *Host) windows() bool {
	facts := h.facts.Load()
	return facts != nil && facts.Windows()
}

// checkWindowsPath refuses what is not a plain file's name there.
func checkWindowsPath(name string) error {
	refuse := func(why string) error {
		return &fs.PathError{Op: "resolve", Path: host.Facts{OS: "windows"}.Native(name), Err: errors.New(why)}
	}
	if !host.HasDrive(name) {
		return refuse(`the file tools need a path on a drive, such as C:\data; reach a share through the terminal`)
	}
	for part := range strings.SplitSeq(name[len("/C:"):], "/") {
		stem, _, _ := strings.Cut(strings.ToUpper(part), ".")
		switch stem = strings.TrimRight(stem, " "); {
		case strings.ContainsAny(part, `<>:"|?*`), strings.TrimRight(part, ". ") != part:
			return refuse(`a name on Windows cannot hold <>:"|?* nor end in a dot or a space`)
		case stem == "CON", stem == "PRN", stem == "AUX", stem == "NUL",
			len(stem) == 4 && (stem[:3] == "COM" || stem[:3] == "LPT") && '1' <= stem[3] && stem[3] <= '9':
			return refuse("that is the name of a device on Windows")
		}
	}
	return nil
}
