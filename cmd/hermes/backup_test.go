package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hermes/internal/realtest"
)

func TestABackupOfARunningGatewayRestores(t *testing.T) {
	b := newBot(t, "")
	b.write("outside", "not the agent's")
	b.write("skills/mine/SKILL.md", "kept in git")
	b.write(b.home+"/workspace/notes", "a member's")
	b.write(b.home+"/hermes-agent/main.py", "")
	b.script("scripts/check", "true")
	if err := errors.Join(os.Symlink(b.path("outside"), b.home+"/workspace/link"), os.Symlink(b.path("skills"), b.home+"/skills")); err != nil {
		t.Fatal(err)
	}
	b.asks(owner, "say before the backup", "before the backup")
	b.tell(owner, "hang")
	eventually(t, "a turn is running", func() bool { return len(b.model.Requests()) == 2 })
	contains(t, b.run("backup", "-o", "all.zip").stderr, "workspace/link")
	b.run("backup", "--quick", "-o", "quick.zip")
	lacks(t, b.read("quick.zip"), "workspace", "scripts")
	contains(t, b.read("quick.zip"), "state.db", ".env")
	lacks(t, b.read("all.zip"), "hermes-agent", "gateway.pid", "-wal")
	contains(t, b.exits(1, "backup", "-o", "all.zip").stderr, "exists already")
	contains(t, b.exits(1, "import", "-y", "all.zip").stderr, "hermes gateway stop")

	b.stop(syscall.SIGKILL)
	b.sql("UPDATE sessions SET title = 'after the backup'")
	contains(t, b.exits(1, "import", "all.zip").stderr, "--yes")
	contains(t, b.run("import", "-y", "all.zip").stderr, "skills no longer links to "+b.path("skills"))
	equal(t, b.sql("PRAGMA integrity_check; SELECT title FROM sessions; SELECT count(queue) FROM go_inbox"), "ok\nsay before the backup\n0")
	kept, _ := filepath.Glob(b.home + "/backups/before-import-*/state.db")
	equal(t, sqlIn(t, kept[0], "SELECT title FROM sessions"), "after the backup")

	b.env = append(b.env, "HERMES_HOME="+b.path("new"))
	b.run("import", "all.zip")
	equal(t, b.read("new/skills/mine/SKILL.md")+b.read("new/workspace/notes")+b.read("new/workspace/link"), "kept in gita member's")
	for name, mode := range map[string]os.FileMode{"all.zip": 0o600, "new/.env": 0o600, "new/scripts/check": 0o700} {
		info, err := os.Stat(b.path(name))
		equal(t, err == nil && info.Mode() == mode, true)
	}
}

func TestAnArchiveWritesNothingOutsideTheHome(t *testing.T) {
	u := newUser(t)
	before := u.read(u.home + "/config.yaml")
	for _, name := range []string{"../../work/escaped", u.path("escaped"), `..\..\work\escaped`, "link/escaped"} {
		var zipped, tarred bytes.Buffer
		z, compressed := zip.NewWriter(&zipped), gzip.NewWriter(&tarred)
		a := tar.NewWriter(compressed)
		err := a.WriteHeader(&tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: u.dir})
		for _, entry := range []string{"SOUL.md", name} {
			_, zipErr := z.Create(entry)
			err = errors.Join(err, zipErr, a.WriteHeader(&tar.Header{Name: entry}))
		}
		if err = errors.Join(err, z.Close(), a.Close(), compressed.Close()); err != nil {
			t.Fatal(err)
		}
		u.write("a.zip", zipped.String())
		u.write("a.tar.gz", tarred.String())
		if name == "link/escaped" {
			if err := os.Symlink(u.dir, u.home+"/link"); err != nil {
				t.Fatal(err)
			}
			u.run("import", "-y", "a.zip")
			u.run("profile", "import", "a.tar.gz", "--name", "new")
		} else {
			contains(t, u.exits(1, "import", "-y", "a.zip").stderr, "outside the home")
			contains(t, u.exits(1, "profile", "import", "a.tar.gz", "--name", "new").stderr, "outside the home")
		}
		_, err = os.Stat(u.path("escaped"))
		equal(t, errors.Is(err, os.ErrNotExist), true)
	}
	u.write("cut.zip", u.read("a.zip")[:60])
	contains(t, u.exits(1, "import", "-y", "cut.zip").stderr, "not a whole zip file")
	equal(t, u.read(u.home+"/config.yaml"), before)
}

func TestAnExportLeavesSecretsOut(t *testing.T) {
	const inEnv, inFile = "envsecret0123456789", "filesecret0123456789"
	u := newUser(t)
	u.configure("  api_key: " + inFile + "  # the relay's\nmcp_servers:\n  db: {command: db, env: {DB_PASSWORD: hunter2}}")
	u.write(u.home+"/.env", "DEPLOY_TOKEN="+inEnv)
	u.write(u.home+"/scripts/deploy.sh", "curl -u "+inEnv)
	u.inherit("inline", 1)
	u.sql("INSERT INTO messages (session_id, role, content, timestamp) VALUES ('old', 'user', 'use " + inEnv + "', 5), ('old', 'user', char(0) || 'json:\"" + inFile + "\"', 6)")
	unpacked := func(args ...string) string {
		u.run(append([]string{"profile", "export", "default", "-o"}, args...)...)
		compressed, err := gzip.NewReader(strings.NewReader(u.read(args[0])))
		if err != nil {
			t.Fatal(err)
		}
		data, _ := io.ReadAll(compressed)
		return string(data)
	}
	for _, secret := range []string{inEnv, inFile, "hunter2"} {
		equal(t, strings.Contains(unpacked(secret+"-with", "--with-secrets"), secret), true)
		equal(t, strings.Contains(unpacked(secret), secret), false)
	}
	contains(t, u.exits(1, "profile", "import", inEnv).stderr, "--name")
	u.run("profile", "import", inEnv, "--name", "copy")
	contains(t, u.exits(1, "profile", "import", inEnv, "--name", "copy").stderr, "already exists")
	contains(t, u.run("-p", "copy", "sessions", "show", "old").stdout, "a picture of the rack", "use SECRET-LEFT-OUT")
	contains(t, u.read(u.home+"/profiles/copy/config.yaml"), "# the relay's")
	contains(t, u.run("-p", "copy", "status").stdout, "paused")
}

func TestADamagedDatabaseCostsNoOtherProfileItsBackup(t *testing.T) {
	u := newUser(t, say("kept"), say("lost"))
	u.run("profile", "create", "dba", "--clone")
	u.run("-z", "hello")
	u.run("-p", "dba", "-z", "hello")
	whole := u.read(u.home + "/profiles/dba/state.db")
	for name, damaged := range map[string]string{"short": whole[:len(whole)/2], "headless": strings.Repeat("x", 100) + whole[100:]} {
		u.write(u.home+"/profiles/dba/state.db", damaged)
		contains(t, u.exits(1, "backup", "-o", name+".zip").stderr, "damaged", "profiles/dba/state.db")
		u.exits(1, "profile", "export", "dba") // its secrets could not be taken out
		restored := *u
		restored.env = append(slices.Clip(u.env), "HERMES_HOME="+u.path(name))
		restored.run("import", name+".zip")
		equal(t, sqlIn(t, u.path(name+"/state.db"), "SELECT content FROM messages WHERE role = 'assistant'"), "kept")
		equal(t, u.read(name+"/profiles/dba/state.db") == damaged, true)
	}
}

func TestAFullOrReadOnlyHomeIsSavedToAnotherDisk(t *testing.T) {
	u := newUser(t, say("kept"))
	unshare := realtest.Program(t, "unshare")
	if output, err := exec.Command(unshare, "-rm", "mount", "-t", "tmpfs", "none", u.dir).CombinedOutput(); err != nil {
		t.Skipf("no file system of our own can be mounted: %s", output)
	}
	u.run("-z", "hello")
	for name, spoil := range map[string]string{"full": "! cat /dev/zero >full/filler", "frozen": "mount -o remount,ro,bind frozen"} {
		inside := *u
		inside.program = unshare
		inside.run("-rm", "sh", "-c", `mkdir $2 && mount -t tmpfs -o size=1m none $2 && cp -r "$1/." $2 && `+spoil+` && HERMES_HOME=$PWD/$2 "$0" backup -q -o $2.zip`, binary, u.home, name)
		inside.program, inside.env = binary, append(slices.Clip(u.env), "HERMES_HOME="+u.path(name))
		inside.run("import", name+".zip")
		equal(t, sqlIn(t, u.path(name+"/state.db"), "SELECT content FROM messages WHERE role = 'assistant'"), "kept")
	}
}
