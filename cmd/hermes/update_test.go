package main

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/realtest"
	"hermes/internal/surface/gateway/telegram/telegramtest"
)

func (u *user) sh(script string) {
	u.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = u.dir
	if output, err := command.CombinedOutput(); err != nil {
		u.t.Fatalf("%s: %v: %s", script, err, output)
	}
}

// publish makes a release of one program, signed by the real minisign, and returns its archive.
func (u *user) publish(version, program, key string) string {
	archive := fmt.Sprintf("hermes_%s_%s_%s.tar.gz", version, runtime.GOOS, runtime.GOARCH)
	u.write("build/hermes", program)
	u.sh("mkdir -p site; tar czf site/" + archive + " -C build hermes")
	u.write("site/checksums.txt", fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte(u.read("site/"+archive))), archive))
	u.sh("minisign -S -s " + key + ".key -m site/checksums.txt")
	return "site/" + archive
}

func TestUpdateInstallsOnlyWhatIsSignedAndRuns(t *testing.T) {
	realtest.Program(t, "minisign")
	b := newBotOn(newUserOf(t, obey), "telegram", telegramtest.New(t))
	b.sh("mkdir bin; cp " + binary + " bin/hermes; for key in maker stranger; do minisign -G -W -p $key.pub -s $key.key; done")
	b.program = b.path("bin/hermes")
	contains(t, b.run("update").stdout, "updates.url", "install.sh")
	contains(t, b.exits(1, "update", "--rollback").stderr, "no earlier version")
	site := httptest.NewServer(http.FileServer(http.Dir(b.path("site"))))
	defer site.Close()
	b.settle("updates: {url: " + site.URL + ", public_key: '" + strings.Split(b.read("maker.pub"), "\n")[1] + "'}")
	contains(t, b.exits(1, "update").stderr, "404")

	// The new release notes how it is started, and is otherwise this one.
	newer := "#!/bin/sh\necho \"$@\" >>" + b.path("started") + "\nexec " + binary + " \"$@\"\n"
	b.publish("99.0.0", newer, "stranger")
	contains(t, b.exits(1, "update").stderr, "not signed by")
	b.write(b.publish("99.0.0", newer, "maker"), "something else")
	contains(t, b.exits(1, "update").stderr, "does not match")
	b.publish("99.0.0", "#!/bin/sh\nexit 9", "maker")
	contains(t, b.exits(1, "update").stderr, "does not run on this machine")
	b.publish("99.0.0", newer, "maker")
	contains(t, b.run("update", "--check").stdout, "v99.0.0 is available")
	b.sh("cmp bin/hermes " + binary + "; [ $(ls -A bin) = hermes ]")

	b.launch()
	b.asks(owner, "say before", "before")
	contains(t, b.run("update", "--backup").stdout, "Installed v99.0.0", "before-update-", "will restart")
	eventually(t, "the gateway is the new release", func() bool { return strings.Contains(b.read("started"), "gateway") })
	b.asks(owner, "say after", "after")
	b.stop(syscall.SIGTERM)

	b.sh("cp bin/hermes new; cp bin/hermes.previous bin/hermes; cp new bin/hermes.previous")
	b.run("update", "--rollback")
	b.sh("cmp bin/hermes new; cmp bin/hermes.previous " + binary)
}

func TestAdvisoriesAreFoundRememberedAndSilenced(t *testing.T) {
	u := newUserOf(t, obey)
	osv := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Queries []struct {
				Package struct{ Name, Ecosystem string }
				Version string
				Page    string `json:"page_token"`
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || r.URL.Path != "/v1/querybatch" {
			t.Error(r.URL, err)
		}
		var results []string
		for _, q := range asked.Queries {
			answer, known := map[string]string{
				"Go stdlib " + strings.TrimPrefix(runtime.Version(), "go"): `{"vulns": [{"id": "GO-TEST-1"}]}`,
				"npm pinned 1.0.0":     `{"next_page_token": "more"}`,
				"npm pinned 1.0.0more": `{"vulns": [{"id": "GHSA-test"}]}`,
				"PyPI loose ":          `{"vulns": [{"id": "PYSEC-long-fixed"}, {"id": "MAL-test"}]}`,
			}[q.Package.Ecosystem+" "+q.Package.Name+" "+q.Version+q.Page]
			results = append(results, map[bool]string{true: answer, false: "{}"}[known])
		}
		fmt.Fprintf(w, `{"results": [%s]}`, strings.Join(results, ","))
	}))
	defer osv.Close()
	for _, runner := range []string{"npx", "uvx"} {
		u.script(runner, "exit 1")
	}
	u.configure(fmt.Sprintf("security: {osv_url: %s}\nmcp_servers:\n  a: {command: %s/npx, args: [-y, pinned@1.0.0]}\n  b: {command: %[2]s/uvx, args: [loose]}", osv.URL, u.home))
	lacks(t, u.run("-z", "hi").stderr, "advisories")
	report := u.run("doctor").stdout
	contains(t, report, "GO-TEST-1", "GHSA-test", "MAL-test", "3 advisories are open")
	lacks(t, report, "PYSEC")

	osv.Close()
	contains(t, u.run("doctor").stdout, "could not be reached", "GHSA-test")
	contains(t, u.run("-z", "hi").stderr, "security advisories are open: 3")
	u.run("doctor", "--ack", "go-test-1")
	u.run("doctor", "--ack", "MAL-test")
	contains(t, u.run("-z", "hi").stderr, "open: 1, such as GHSA-test")
	u.write(u.home+"/config.yaml", strings.Replace(u.read(u.home+"/config.yaml"), "@1.0.0", "@1.0.1", 1))
	lacks(t, u.run("-z", "hi").stderr, "advisories")
}
