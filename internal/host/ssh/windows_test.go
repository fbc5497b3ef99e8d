package ssh

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"hermes/internal/host/shell"
	"hermes/internal/host/ssh/sshtest"
)

func windowsShell(t *testing.T, program string, powerShellByDefault bool) (*shell.Shell, sshtest.Windows) {
	t.Parallel()
	server := sshtest.NewWindows(t, program, powerShellByDefault)
	h := New(settingsFor(t, server.Server))
	sh := shell.New(h, "/C:/Users/op", nil)
	t.Cleanup(func() { sh.Close(); h.Close() })
	return sh, server
}

func gives(t *testing.T, sh *shell.Shell, command string, code int, wanted ...string) {
	t.Helper()
	output := shell.NewOutput(4000)
	result, err := sh.Run(t.Context(), shell.Request{Command: command, Output: output})
	if err != nil || result != (shell.Result{ExitCode: code}) {
		t.Errorf("%.80s: got %+v, %v, %q; want the exit code %d", command, result, err, output, code)
	}
	for _, want := range wanted {
		if text := output.String(); !strings.Contains(text, want) || strings.Contains(text, "CLIXML") || strings.Contains(text, "_h_") {
			t.Errorf("%.80s printed %q, want %q", command, text, want)
		}
	}
}

func TestPowerShellGivesTrueExitCodes(t *testing.T) {
	sh, _ := windowsShell(t, "powershell.exe", false)
	gives(t, sh, `sh -c 'cat; echo oops >&2; exit 7'`, 7, "oops")
	gives(t, sh, `sh -c 'exit 7'; 'after' # note`, 0, "after")
	gives(t, sh, `[pscustomobject]@{Row='kept'}; exit 3`, 3, "kept")
	gives(t, sh, `Get-Item missing`, 1, "Cannot find path")
	gives(t, sh, `throw '坏了'`, 1, "坏了")
	gives(t, sh, `'ran'; if (`, 1, "if (")
}

func TestPowerShellKeepsItsPlace(t *testing.T) {
	sh, server := windowsShell(t, "pwsh.exe", true)
	must(t, os.Mkdir(server.Drive+"/备份 [1]", 0o755))
	gives(t, sh, "cd -LiteralPath 'C:\\备份 [1]'; $env:NOTE = \"é=`n'二'\"; Remove-Item env:COMPUTERNAME; exit 42", 42)
	if sh.Dir() != "/C:/备份 [1]" {
		t.Errorf("the shell is in %s", sh.Dir())
	}
	gives(t, sh, "'"+strings.Repeat("长", 100_000)+`'.Length; "$env:NOTE<$env:COMPUTERNAME>"; $PWD.Path; '管道' | cat`, 0, "100000", "é=\n'二'<>", "备份 [1]", "管道")
	_, err := sh.Run(t.Context(), shell.Request{Command: "1", Dir: "/C:/missing"})
	says(t, err, "nothing ran")
	_, err = sh.Run(t.Context(), shell.Request{Command: "1", PTY: true})
	says(t, err, "pty is not supported")
}

// printed tells of the first line of output.
type printed chan string

func (p printed) Write(data []byte) (int, error) {
	select {
	case p <- strings.TrimSpace(string(data)):
	default:
	}
	return len(data), nil
}

func TestPowerShellTreesEnd(t *testing.T) {
	sh, _ := windowsShell(t, "pwsh.exe", false)
	const sleeper = `sh -c 'echo $$; exec sleep 300'`
	ends := func(pid string) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); strings.Contains(read("/proc/"+pid+"/cmdline"), "sleep"); <-time.After(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("process %s still runs", pid)
			}
		}
	}
	pid := make(printed, 1)
	result, err := sh.Run(t.Context(), shell.Request{Command: sleeper, Output: pid, FloodLimit: 1})
	if must(t, err); !errors.Is(result.Stopped, shell.ErrFlood) {
		t.Errorf("got %+v", result)
	}
	ends(<-pid)

	job, err := sh.Start(t.Context(), shell.Request{Command: `"got " + [Console]::In.ReadLine(); exit 5`})
	must(t, err)
	must(t, job.Send(t.Context(), "输入\n"))
	code, err := job.Wait()
	if log, _ := job.Log(); err != nil || code != 5 || log != "got 输入" {
		t.Errorf("the job gave %d, %v, %q", code, err, log)
	}

	go func() { _, _ = sh.Run(t.Context(), shell.Request{Command: sleeper, Output: pid}) }()
	left := <-pid
	sh.Host().Close()
	ends(left)
}
