package browsertool

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/sandbox"
	"hermes/internal/tool/cdp"
)

//go:embed launch.sh
var launch string

// flags leave the browser no way out of its own: its proxy does not exist, and no name resolves.
// Only the context that we make has a proxy that works, which is the guard.
const flags = `--headless --disable-gpu --disable-quic --no-first-run --no-default-browser-check --disable-background-networking
	--disable-component-update --disable-sync --disable-extensions --disable-breakpad --disable-crash-reporter --disable-dev-shm-usage --mute-audio
	--disable-features=AutofillServerCommunication,MediaRouter,OptimizationHints,Translate,HttpsUpgrades,BackForwardCache
	--password-store=basic --use-mock-keychain --no-startup-window --remote-debugging-pipe
	--force-webrtc-ip-handling-policy=disable_non_proxied_udp --webrtc-ip-handling-policy=disable_non_proxied_udp
	--proxy-bypass-list=<-loopback> --proxy-server=` + noProxy

const noProxy = "http://none.invalid"

const noNames = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

// findChromium returns "" if there is none.
func findChromium(cfg *config.Config) string {
	names := []string{"chromium", "google-chrome", "chromium-browser", "chrome-headless-shell", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"}
	if cfg.Browser.Executable != "" {
		return config.ExpandHome(cfg.Inherited, cfg.Browser.Executable)
	}
	for _, name := range names {
		if found := local.Find(name, cfg.Inherited["PATH"]); found != "" {
			return found
		}
	}
	return ""
}

var errNoSandbox = errors.New("Chromium cannot use its own sandbox here") //nolint:staticcheck // it is a name

// startLocal falls back to a browser with no sandbox only for an admin, who is told.
func (b *browser) startLocal(ctx context.Context, admin bool, notice func(string)) error {
	program := findChromium(b.cfg)
	if program == "" {
		return errors.New("no Chromium is installed on the machine that hermes runs on; install one, or set browser.executable_path")
	}
	err := b.spawn(ctx, program)
	if !errors.Is(err, errNoSandbox) {
		return err
	} else if !admin {
		return fmt.Errorf("%w, so it is not started for a member; see docs/browser.md", errNoSandbox)
	}
	notice(errNoSandbox.Error() + ", so it runs without; see docs/browser.md")
	return b.spawn(ctx, program, "--no-sandbox")
}

func (b *browser) spawn(ctx context.Context, program string, more ...string) error {
	env := config.ParseEnv(sandbox.Environment(b.cfg.Inherited.Pairs(), nil))
	for name := range env {
		if strings.HasSuffix(strings.ToUpper(name), "_PROXY") { // which may hold a password
			delete(env, name)
		}
	}
	args := append(append([]string{"/bin/sh", "-c", `eval "$HERMES_LAUNCH"`, "sh", program, noNames}, strings.Fields(flags)...), more...)
	process, err := local.New(env.Pairs()).Start(ctx, host.Command{Dir: "/", Args: args, Env: []string{"HERMES_LAUNCH=" + launch}})
	if err != nil {
		return err
	}
	complaints := make(chan string, 1)
	go func() {
		said, _ := io.ReadAll(io.LimitReader(process.Stderr(), 64<<10)) // it ends with the process
		complaints <- string(said)
		_, _ = io.Copy(io.Discard, process.Stderr())
	}()
	conn := cdp.OverPipe(process.Stdout(), process.Stdin(), b.hear)
	stop := func() {
		process.Stdin().Close()
		defer time.AfterFunc(5*time.Second, func() { _ = process.Kill() }).Stop() // there is nothing else to try
		_, _ = process.Wait()                                                     // how it ends is no matter
	}
	if err = conn.Call(ctx, "", "Browser.getVersion", nil, nil); err == nil {
		b.conn, b.release = conn, func() { stop(); process.Close() }
		return nil
	}
	stop()
	defer time.AfterFunc(time.Second, func() { process.Close() }).Stop()
	said := strings.TrimSpace(<-complaints)
	if process.Close(); strings.Contains(strings.ToLower(said), "sandbox") || strings.Contains(said, "namespace") {
		return fmt.Errorf("%w: %.500s", errNoSandbox, said)
	}
	return fmt.Errorf("%s did not start: %w: %s", program, err, strings.ToValidUTF8(said[max(0, len(said)-1000):], ""))
}
