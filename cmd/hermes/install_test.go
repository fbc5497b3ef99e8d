package main

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hermes/internal/realtest"
)

func TestInstallScriptInstallsOnlyWhatItChecked(t *testing.T) {
	realtest.Program(t, "minisign")
	realtest.Program(t, "curl")
	u := newUser(t)
	u.sh("for key in maker stranger; do minisign -G -W -p $key.pub -s $key.key; done")
	key := strings.Split(u.read("maker.pub"), "\n")[1]
	site := httptest.NewServer(http.FileServer(http.Dir(u.path("site"))))
	defer site.Close()
	script, _ := filepath.Abs("../../install.sh")
	install := func(code int, args ...string) string {
		t.Helper()
		command := exec.Command("sh", append([]string{script, "--prefix", "my place"}, args...)...)
		command.Dir, command.Env = u.dir, u.command().Env
		output, _ := command.CombinedOutput()
		if got := command.ProcessState.ExitCode(); got != code {
			t.Fatalf("%v exited with %d, not %d: %s", args, got, code, output)
		}
		return string(output)
	}
	program := "#!/bin/sh\necho hermes v99.0.0\n"

	contains(t, install(1), "give the release's address")
	contains(t, install(1, "--key", "", site.URL), "--key needs a value")
	contains(t, install(1, site.URL), "could not download checksums.txt")
	u.write("build/hermes", "")
	u.sh("chmod +x build/hermes")
	u.publish("99.0.0", program, "stranger")
	contains(t, install(1, "--key", key, site.URL), "not signed by that key")
	u.write(u.publish("99.0.0", program, "maker"), "something else")
	contains(t, install(1, site.URL), "does not match its checksum")
	u.publish("99.0.0", "#!/bin/sh\nexit 9", "maker")
	contains(t, install(1, site.URL), "does not run on this machine")
	u.sh(`[ -z "$(ls -A 'my place/bin')" ]`)

	// The Python Hermes's launcher is a link into its own folder.
	u.write("venv/hermes", "#!/usr/bin/python3\n")
	u.sh("ln -s ../../venv/hermes 'my place/bin/hermes'")
	u.publish("99.0.0", program, "maker")
	said := install(0, site.URL+"/", "--key", key)
	contains(t, said, "Installed hermes v99.0.0", "hermes.bak", "on your PATH")
	lacks(t, said, "no --key")
	equal(t, u.read("my place/bin/hermes"), program)
	equal(t, u.read("my place/bin/hermes.bak"), "#!/usr/bin/python3\n")
	equal(t, u.read("venv/hermes"), "#!/usr/bin/python3\n")

	u.write("my place/bin/hermes", "an older binary")
	contains(t, install(0, site.URL), "no --key")
	equal(t, u.read("my place/bin/hermes.previous"), "an older binary")
}
