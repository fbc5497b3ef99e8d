package main

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"hermes/internal/host/ssh/sshtest"
)

func TestToolsWorkOnAWindowsHost(t *testing.T) {
	u := newUser(t,
		call("patch", `{"path":"c:\\app\\site.ini","old_string":"port=1\nname","new_string":"port=8080\nname"}`),
		call("patch", `{"path":"site.ini","old_string":"name=网站","new_string":"n=站"}`),
		call("write_file", `{"path":"~\\notes\\a.txt","content":"笔记\n"}`),
		shell(`cd C:\Users\op\notes; Get-Content a.txt; exit 9`), call("read_file", `{"path":"a.txt"}`),
		call("search_files", `{"pattern":"8080","path":"C:/app"}`),
		call("terminal", `{"command":"'slow'; Start-Sleep 300","timeout":1,"workdir":"C:\\app"}`),
		shell(`ri C:\Users\op\notes -Rec`), call("write_file", `{"path":"C:\\WINDOWS\\a.ini","content":"x"}`),
		call("read_file", `{"path":"\\\\nas\\share\\a"}`), call("write_file", `{"path":"nul.txt","content":"x"}`),
		shell("uptyme"), say("Done."))
	server := sshtest.NewWindows(t, "powershell.exe", false)
	if err := os.Mkdir(server.Drive+"/app", 0o755); err != nil {
		t.Fatal(err)
	}
	u.write(server.Drive+"/app/site.ini", "\ufeffport=1\r\nname=网站\r\n")
	u.write(server.Drive+"/app/AGENTS.md", "Rules of the site.")
	settings := "terminal: {" + sshHost(server.Server, server.Port, server.User) + `, cwd: 'C:\app'}`
	u.configure(settings)
	contains(t, u.run("--checkpoints", "-z", "go").stderr, "checkpoints need a POSIX sh")
	equal(t, u.read(server.Drive+"/app/site.ini"), "\ufeffport=8080\r\nn=站\r\n")
	results := u.results()
	contains(t, results[3], "笔记", `"exit_code":9`)
	contains(t, results[4], "笔记")
	contains(t, results[5], "site.ini")
	contains(t, results[6], "timed out")
	contains(t, results[7], "needs approval", "remove-item-recurse")
	contains(t, results[8], "needs approval", "system-file")
	contains(t, results[9], "a path on a drive")
	contains(t, results[10], "device")
	contains(t, results[11], "its commands are PowerShell")
	start, _ := json.Marshal(`starts in C:\app.`)
	contains(t, string(u.lastRequest().Body), "Commands are PowerShell", strings.Trim(string(start), `"`), "Rules of the site.")

	contains(t, u.start(u.command("doctor"))().stdout, "Windows, PowerShell 7", `in C:\app`, "terminal")
	contains(t, u.start(u.command("boundary", "--deny", `C:\app`))().stderr, "nothing was tried")
	u.configure(settings + "\ntools: {file: {allowed_paths: ['C:\\app']}}")
	contains(t, u.start(u.command("-z", "go"))().stderr, "path limits cannot be enforced", "runs Windows")
}
