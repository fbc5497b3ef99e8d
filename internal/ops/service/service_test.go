package service

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/shell"

	"hermes/internal/config"
	"hermes/internal/realtest"
)

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := write(path, text, 0o755); err != nil {
		t.Fatal(err)
	}
}

// scratch is a machine in a folder. Its managers are scripts that record each call and then run script.
func scratch(t *testing.T, homeName, script string) (m Machine, calls func() string) {
	root := t.TempDir()
	home, bin, log := filepath.Join(root, homeName), filepath.Join(root, "bin"), filepath.Join(root, "calls")
	for _, name := range []string{"systemctl", "loginctl", "launchctl"} {
		put(t, filepath.Join(bin, name), "#!/bin/sh\necho "+name+` "$@" >>`+log+"\n"+script+"\n")
	}
	t.Setenv("PATH", bin)
	m = Machine{Root: root, UID: 501, Program: filepath.Join(home, "hermes"), Env: config.Env{"HOME": home, "PATH": ".:/usr/bin:" + home}}
	put(t, m.Program, "#!/bin/sh\n")
	return m, func() string {
		data, _ := os.ReadFile(log)
		_ = os.Remove(log)
		return strings.ReplaceAll(strings.TrimSpace(string(data)), "\n", "; ")
	}
}

func defaultUnit(m Machine) Unit {
	home, _ := config.FindHome(m.Env, "")
	return m.Gateway(home, time.Minute)
}

func install(t *testing.T, unit Unit) Installation {
	t.Helper()
	done, err := unit.Install(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	return done
}

func TestAUnitPinsItsProfile(t *testing.T) {
	m, _ := scratch(t, "home", "")
	standard, other := filepath.Join(m.Env["HOME"], ".hermes"), filepath.Join(m.Root, "srv")
	put(t, filepath.Join(standard, "active_profile"), "dba\n")
	names := map[string]bool{}
	for dir, want := range map[string]string{
		standard:                   "hermes-gateway --profile default",
		standard + "/profiles/dba": "hermes-gateway-dba --profile dba",
		standard + "/profiles/all": "hermes-gateway-HASH --profile all",
		standard + "/elsewhere":    "hermes-gateway-HASH",
		other:                      "hermes-gateway-HASH --profile default",
		other + "/profiles/dba":    "hermes-gateway-HASH --profile dba",
	} {
		put(t, filepath.Join(dir, "config.yaml"), "")
		home, _ := config.FindHome(config.Env{"HOME": m.Env["HOME"], "HERMES_HOME": dir}, "")
		unit := m.Gateway(home, 0)
		got := regexp.MustCompile(`[0-9a-f]{8}$`).ReplaceAllString(unit.Name, "HASH") + " " + strings.Join(unit.Command[1:], " ")
		if got != want+" gateway run --replace" || unit.HermesHome != dir || names[unit.Name] {
			t.Errorf("%s: %s in %s", dir, got, unit.HermesHome)
		}
		names[unit.Name] = true
	}
	all := m.GatewayForAll(standard, 0)
	if all.Name != "hermes-gateway-all" || strings.Join(all.Command[1:], " ") != "gateway run --all --replace" || m.GatewayForAll(other, 0).Name == all.Name {
		t.Errorf("%+v", all)
	}
}

var oddNames = []string{"plain", "two words 100%h 中文", `$HOME ${X} "q" 'a' \n <&>;`}

func TestSystemdReadsBackWhatWasMeant(t *testing.T) {
	analyze := realtest.Program(t, "systemd-analyze")
	for _, name := range oddNames {
		for _, system := range []bool{false, true} {
			m, _ := scratch(t, name, "")
			m.Env["XDG_CONFIG_HOME"] = filepath.Join(m.Root, "config")
			scope := "--user"
			if system {
				m.System, m.UID, m.User, scope = true, 0, "daemon", "--system"
			}
			unit := defaultUnit(m)
			install(t, unit)
			verify := func(level string) string {
				command := exec.Command(analyze, scope, "--man=no", "verify", unit.Path())
				command.Env = []string{"SYSTEMD_LOG_LEVEL=" + level, "XDG_RUNTIME_DIR=" + m.Root, "HOME=" + m.Root}
				output, err := command.CombinedOutput()
				if err != nil {
					t.Fatalf("%s: %v\n%s", name, err, output)
				}
				return string(output)
			}
			if warnings := verify("info"); strings.Contains(warnings, unit.Name) {
				t.Errorf("%s: %s", name, warnings)
			}
			dump := verify("debug")
			want := []string{
				"Environment: HERMES_HOME=" + unit.HermesHome, "Environment: PATH=/usr/bin:" + m.Env["HOME"],
				"KillMode: mixed", "Restart: on-failure", "TimeoutStopSec: 1min 30s",
			}
			if system {
				want = append(want, "User: daemon")
			}
			for _, line := range want {
				if !strings.Contains(dump, line+"\n") {
					t.Errorf("%s: systemd did not read %q", name, line)
				}
			}
			// The dump quotes as a shell does, and leaves $$ for the moment of starting.
			line := regexp.MustCompile(`ExecStart:\s+Command Line: (.*)`).FindStringSubmatch(dump)
			words, err := shell.Fields(line[1], nil)
			if got := strings.ReplaceAll(strings.Join(words, "|"), "$$", "$"); err != nil || !strings.HasSuffix(got, strings.Join(unit.Command, "|")) {
				t.Errorf("%s: starts %s (%v)", name, got, err)
			}
		}
	}
}

func TestPlistlibReadsBackWhatWasMeant(t *testing.T) {
	python := realtest.Program(t, "/usr/bin/python3")
	for _, name := range oddNames {
		m, _ := scratch(t, name, "")
		m.Launchd, m.System, m.UID, m.User = true, true, 0, "ann"
		unit := defaultUnit(m)
		install(t, unit)
		output, err := exec.Command(python, "-c", "import json,plistlib,sys; print(json.dumps(plistlib.load(open(sys.argv[1],'rb'))))", unit.Path()).Output()
		type job struct {
			Label, UserName, WorkingDirectory string
			ProgramArguments                  []string
			EnvironmentVariables              map[string]string
			KeepAlive                         map[string]bool
			ExitTimeOut                       int
		}
		var got job
		if err := errors.Join(err, json.Unmarshal(output, &got)); err != nil {
			t.Fatal(err)
		}
		home := m.Env["HOME"]
		want := job{
			"ai.hermes.gateway", "ann", home, unit.Command, map[string]string{"HOME": home, "HERMES_HOME": unit.HermesHome, "PATH": "/usr/bin:" + home},
			map[string]bool{"SuccessfulExit": false}, 90,
		}
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v\nwant %+v", got, want)
		}
	}
}

func TestTheLifeOfAUnit(t *testing.T) {
	for launchd, want := range map[bool][]string{
		false: {"enable-linger 501", "--user enable hermes-gateway.service", "--user start", "--no-block restart", "--user stop", "disable --now"},
		true:  {"enable gui/501/ai.hermes.gateway", "bootstrap gui/501 ", "kill SIGUSR1", "bootout"},
	} {
		m, calls := scratch(t, "home", `on=$HOME/on
case "$*" in
*" start "*|bootstrap*) echo 1 >"$on";;
*" stop "*|bootout*) : >"$on";;
*is-active*) [ -s "$on" ] && echo active;;
print*hermes*) [ -s "$on" ] && echo "state = running";;
esac`)
		m.Launchd = launchd
		unit, ctx := defaultUnit(m), t.Context()
		expect := func(err error, want State) {
			t.Helper()
			if got, stateErr := unit.State(ctx); err != nil || stateErr != nil || got != want {
				t.Fatalf("launchd %v: %+v, %v, %v", launchd, got, err, stateErr)
			}
		}
		if err := unit.Start(ctx); !errors.Is(err, ErrNotInstalled) {
			t.Fatal(err)
		}
		if install(t, unit).Unchanged || !install(t, unit).Unchanged {
			t.Error("only the second install changes nothing")
		}
		expect(nil, State{Installed: true})
		expect(unit.Start(ctx), State{Installed: true, Active: true})
		expect(unit.Restart(ctx), State{Installed: true, Active: true})
		expect(unit.Stop(ctx), State{Installed: true})
		expect(unit.Uninstall(ctx), State{})
		if got := calls(); !regexp.MustCompile(strings.Join(want, ".*")).MatchString(got) {
			t.Errorf("launchd %v: %s", launchd, got)
		}
	}
}

func TestAnotherFileIsKept(t *testing.T) {
	for old, python := range map[string]bool{"ExecStart=/venv/bin/python -m hermes_cli.main gateway run": true, "ExecStart=/bin/mine": false} {
		m, _ := scratch(t, "home", "")
		unit := defaultUnit(m)
		put(t, unit.Path(), old)
		if err := unit.Start(t.Context()); errors.Is(err, ErrPython) != python {
			t.Errorf("%s: start: %v", old, err)
		}
		done, err := unit.Install(t.Context(), false)
		if !python {
			if err == nil || !strings.Contains(err.Error(), "--force") {
				t.Fatal(err)
			}
			done, err = unit.Install(t.Context(), true)
		}
		kept, _ := os.ReadFile(done.Backup)
		if now, _ := unit.read(); err != nil || done.Python != python || string(kept) != old || !strings.Contains(now, m.Program) {
			t.Errorf("%s: %+v, %v", old, done, err)
		}
	}
}

func TestInstallExplainsWhatStandsInItsWay(t *testing.T) {
	m, _ := scratch(t, "home", `case $0 in *loginctl) exit 1;; esac`)
	if advice := install(t, defaultUnit(m)).Advice; !strings.Contains(advice, "sudo loginctl enable-linger 501") {
		t.Errorf("advice %q", advice)
	}
	for want, change := range map[string]func(*Machine){
		"Failed to connect": func(*Machine) {},
		"with sudo":         func(m *Machine) { m.System, m.User = true, "ann" },
		"--run-as-user":     func(m *Machine) { m.System, m.UID = true, 0 },
	} {
		m, _ := scratch(t, "home", "echo Failed to connect; exit 1")
		change(&m)
		_, err := defaultUnit(m).Install(t.Context(), false)
		if state, _ := defaultUnit(m).State(t.Context()); err == nil || !strings.Contains(err.Error(), want) || state.Installed {
			t.Errorf("want %q: %v, %+v", want, err, state)
		}
	}
}

func TestUnderSudoTheHomeIsTheCallers(t *testing.T) {
	m, err := Here(config.Env{"HOME": "/root", "SUDO_USER": "daemon"}, true, "")
	if err != nil || m.User != "daemon" || m.Env["HOME"] == "/root" {
		t.Errorf("%+v, %v", m, err)
	}
	if m, _ := Here(config.Env{"SUDO_USER": "root"}, true, ""); m.mayInstall() == nil {
		t.Error("root was not named")
	}
	if m, _ := Here(config.Env{}, true, "root"); m.User != "root" {
		t.Errorf("runs as %q", m.User)
	}
	if _, err := Here(config.Env{}, true, "no such user"); err == nil {
		t.Error("an unknown user was taken")
	}
}
