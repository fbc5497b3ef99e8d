package risk

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
)

func windowsPlace() Place {
	return Place{Dir: "/C:/Users/Op/work", Home: "/C:/Users/Op", Own: []string{"/C:/Users/Op/.hermes"}, Windows: true}
}

func TestWindowsCorpus(t *testing.T) {
	data, err := os.ReadFile("testdata/windows.txt")
	if err != nil {
		t.Fatal(err)
	}
	var want Level
	for _, line := range strings.Split(strings.TrimSpace(string(data)), "\n")[1:] {
		if level := slices.Index([]string{"[safe]", "[ask]", "[hardline]"}, line); level >= 0 {
			want = Level(level)
			continue
		}
		text := strings.ReplaceAll(line, "⏎", "\r\n")
		for _, text := range []string{text, "if ($a) {\n" + text + "\n}", "Get-Date;" + text} {
			if got := new(Policy).Command(text, windowsPlace()); got.Level() != want {
				t.Errorf("%q: want level %d, got %v", text, want, got)
				break
			}
		}
	}
}

func TestWindowsPathsOfFileTools(t *testing.T) {
	var p Policy
	for path, want := range map[string][2]Level{ // read, write
		"/C:/app/web.config":                                 {Safe, Safe},
		"/C:/Windows/Temp/a.txt":                             {Safe, Safe},
		"/C:/WINDOWS/System32/drivers/etc/hosts":             {Safe, Ask},
		"/C:/Windows/System32/config/SAM":                    {Ask, Ask},
		"/D:/Program Files (x86)/App/a.ini":                  {Safe, Ask},
		"/C:/PROGRA~1/App/a.ini":                             {Safe, Ask},
		"/C:/ProgramData/ssh/administrators_authorized_keys": {Safe, Ask},
		"/C:/ProgramData/ssh/ssh_host_rsa_key":               {Ask, Ask},
		"/C:/Users/Op/.SSH/id_rsa":                           {Ask, Ask},
		"/C:/Users/Op/.Hermes/config.yaml":                   {Safe, Ask},
		"/C:/Users/Op/Documents/PowerShell/Profile.ps1":      {Safe, Ask},
	} {
		if got := [2]Level{p.Read(path, windowsPlace()).Level(), p.Write(path, windowsPlace()).Level()}; got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

func TestTheUsersListsHoldOnWindows(t *testing.T) {
	p, err := NewPolicy([]string{`Remove-Item D:\data`, "Restart-Computer", "terraform destroy"}, []string{`stop-service *sql*`})
	if err != nil {
		t.Fatal(err)
	}
	for text, refused := range map[string]bool{
		`rm -Force 'd:/data/'`: true, `cmd /c del D:\data`: true, `& { restart-computer }`: true, `terraform.exe destroy`: true, `1; spsv MSSQL`: true,
		`rm D:\data2`: false, `echo Restart-Computer`: false, `spsv w3svc`: false,
	} {
		if got := p.Command(text, windowsPlace()); (got.Level() == Hardline) != refused {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

func TestNoTextHidesAnEarlierWindowsCommand(t *testing.T) {
	pieces := strings.Fields("$ ( ) { } [ ] @ ' \" ` . :: : , ; | & > < # - = % ^ \\ / * ~ é 1 a if rm cd cmd /c pwsh -c --% start wsl sc iex $x @' @\" C:")
	proptest.Check(t, func(t *rapid.T) {
		for _, words := range rapid.SliceOfN(rapid.SliceOf(rapid.SampledFrom(append(pieces, " ", " ", " ", " ", "\n"))), 50, 50).Draw(t, "texts") {
			text := "Clear-Disk 1\n" + strings.Join(words, "")
			if got := new(Policy).Command(text, windowsPlace()); got.Level() != Hardline || len(got) > 1 && got[1].Rule == "too-complex" {
				t.Fatalf("%q: got %v", text, got)
			}
		}
	})
}
