package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hermes/internal/guard/secret"
	"hermes/internal/llm/llmtest"
)

func TestSecretsReachNobody(t *testing.T) {
	const key, password, inherited = "plain-model-key-1", `db pass"word 2`, "inherited-token-3"
	shaped := "ghp_" + "Zq8Xw2Lm5Rt7Yb3Nc6Vd9Kf4Hg1Js0Pa"
	var split strings.Builder
	for _, piece := range []string{"It is plain-mo", "del-", "key-1."} {
		split.WriteString(`data: {"choices":[{"delta":{"content":"` + piece + `"}}]}` + "\n\n")
	}
	u := newUser(t, shell("env"), shell("cat leak; echo "+shaped+" > made; exit 1"), call("read_file", `{"path":"leak"}`),
		call("write_file", `{"path":"leak","content":"`+secret.Placeholder+`"}`),
		llmtest.Reply{Raw: split.String() + `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}` + "\n\ndata: [DONE]\n\n"},
		llmtest.Reply{Status: 401, Text: "bad key " + key})
	u.configure("  api_key: ${MODEL_KEY}")
	u.write(filepath.Join(u.home, ".env"), "MODEL_KEY="+key+"\nDB_PASSWORD='"+password+"'\nDB_HOST=db.internal.example\n")
	u.env = append(u.env, "CI_TOKEN="+inherited, "GIT_AUTHOR_NAME=kept")
	leak := strings.Join([]string{key, password, inherited, shaped, "db.internal.example"}, "\n")
	u.write("leak", leak)
	u.write("AGENTS.md", "The password is "+password)

	got, failed := u.run("-z", "use "+key, "--json"), u.exits(1, "-c", "-z", "more")
	everything := got.stdout + got.stderr + failed.stderr
	for _, request := range u.model.Requests() {
		everything += string(request.Body)
	}
	_ = filepath.WalkDir(u.home, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) != ".env" {
			everything += u.read(path)
		}
		return nil
	})
	for _, hidden := range []string{key, "plain-mo", "word 2", inherited, shaped} {
		if strings.Contains(everything, hidden) {
			t.Errorf("%q leaked", hidden)
		}
	}
	equal(t, u.lastRequest().Header.Get("Authorization"), "Bearer "+key)
	contains(t, got.stdout, "It is "+secret.Placeholder+".")
	contains(t, u.results()[0], "GIT_AUTHOR_NAME=kept")
	lacks(t, u.results()[0], "MODEL_KEY", "DB_HOST", "CI_TOKEN")
	contains(t, u.results()[2], "db.internal.example", secret.Placeholder)
	contains(t, u.results()[3], "placeholder")
	equal(t, u.read("leak"), leak)
	equal(t, u.read("made"), shaped+"\n")
}

func TestFileToolsRefuseCredentialsAndOtherProfiles(t *testing.T) {
	var reads []llmtest.Reply
	for _, path := range []string{"~/.hermes/.env", "vault/env", "link", "~/.hermes/state.db", "~/.hermes/profiles/dba/SOUL.md"} {
		reads = append(reads, call("read_file", `{"path":"`+path+`"}`))
	}
	u := newUser(t, together(reads...), call("search_files", `{"pattern":"needle","path":"~"}`), say("Done."))
	u.write("vault/env", "NOTE=needle-env")
	u.write("../.hermes/auth.json", `{"note":"needle-auth"}`)
	u.write("../.hermes/profiles/dba/SOUL.md", "needle-soul")
	u.write("../.hermes/SOUL.md", "needle-own")
	_ = os.Symlink(u.path("vault/env"), filepath.Join(u.home, ".env"))
	_ = os.Symlink(filepath.Join(u.home, "auth.json"), u.path("link"))
	u.run("--yolo", "-z", "go")
	equal(t, u.decisions(), "blocked blocked blocked blocked blocked allowed")
	contains(t, u.results()[5], "needle-own")
	lacks(t, strings.Join(u.results(), ""), "needle-env", "needle-auth", "needle-soul")
}

func TestASecretThatALimitCutsInTwoStaysHidden(t *testing.T) {
	const key = "head-Zq81mmPPx0aa77Lk33-tail"
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		last := request.Messages[len(request.Messages)-1]
		if len(request.Messages) == 1 {
			return together(shell("cat output"), call("read_file", `{"path":"line"}`), call("search_files", `{"pattern":"needle"}`),
				call("terminal", `{"command":"cat preview","background":true}`))
		} else if _, id, started := strings.Cut(last.Text, `"session_id":"`); started && len(request.Messages) == 6 {
			return call("process", `{"action":"wait","session_id":"`+id[:strings.IndexByte(id, '"')]+`"}`)
		}
		return say("Done.")
	})
	u.write(filepath.Join(u.home, ".env"), "DB_PASSWORD="+key)
	pad := func(n int) string { return strings.Repeat(".", n) }
	u.write("output", pad(19980)+key+pad(50000)+key+pad(29980))
	u.write("line", pad(1980)+key)
	u.write("found", pad(600)+key+pad(80)+"needle"+pad(374)+key)
	u.write("preview", key+pad(1980))
	u.run("-z", "go")
	all := strings.Join(u.results(), "")
	lacks(t, all, "head-", "-tail", "PPx0")
	equal(t, strings.Count(all, secret.Placeholder), 6)
}
