package host

import "testing"

func TestWindowsPaths(t *testing.T) {
	facts := Facts{OS: "windows", Home: "/C:/Users/op"}
	for name, want := range map[string]string{
		`C:\x\y.txt`: `C:\x\y.txt`, `c:/x/`: `C:\x`, `/C:/x`: `C:\x`, `c:`: `C:\`, `C:\..\..\x`: `C:\x`, `\\?\C:\x`: `C:\x`,
		`~`: `C:\Users\op`, `~\a`: `C:\Users\op\a`, `a\b`: `D:\app\a\b`, `..\..\a`: `D:\a`, `\a`: `D:\a`, `d:a`: `D:\app\a`,
		`\\nas\share\a`: `\\nas\share\a`, `~$lock.docx`: `D:\app\~$lock.docx`,
	} {
		got := Abs(facts, "/D:/app", name)
		if facts.Native(got) != want || Abs(facts, "/E:", got) != got {
			t.Errorf("%s became %s, want %s", name, got, want)
		}
	}
}
