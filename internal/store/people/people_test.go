package people

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
	"hermes/internal/turn"
)

func newBook(t *testing.T, files map[string]string) Book {
	book := Book{config.Home{Dir: t.TempDir()}}
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(book.Home.Path(name)), 0o700), os.WriteFile(book.Home.Path(name), []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return book
}

func TestTheLimitsOfPairing(t *testing.T) {
	book, start := newBook(t, nil), time.Unix(1_800_000_000, 0)
	ask := func(user string, after time.Duration, want error) string {
		t.Helper()
		code, err := book.Ask("slack", Request{User: user}, start.Add(after))
		if !errors.Is(err, want) || err == nil && !regexp.MustCompile(`^[A-HJ-NP-Z2-9]{8}$`).MatchString(code) {
			t.Fatalf("%s got %q and %v, want %v", user, code, err, want)
		}
		return code
	}
	approve := func(code string, after time.Duration, want string) {
		t.Helper()
		if request, err := book.Approve("slack", code, turn.Member, start.Add(after)); !strings.Contains(fmt.Sprint(request.User, err), want) {
			t.Fatalf("approving gave %v and %v, want %s", request, err, want)
		}
	}
	replaced := ask("a", 0, nil)
	ask("a", 10*time.Minute-time.Second, ErrTooSoon)
	a, b, c := ask("a", 10*time.Minute, nil), ask("b", 10*time.Minute, nil), ask("c", 10*time.Minute, nil)
	ask("d", 10*time.Minute, ErrFull)
	if stored, _ := os.ReadFile(book.Home.Path("platforms/pairing/slack-pending.json")); strings.Contains(string(stored), a) || len(stored) == 0 {
		t.Errorf("stored: %s", stored)
	}
	approve(replaced, 11*time.Minute, "no request")
	approve(" "+strings.ToLower(a), 11*time.Minute, "a<nil>")
	approve(a, 11*time.Minute, "no request")
	approve(b, 70*time.Minute, "b<nil>")
	approve(c, 70*time.Minute+time.Second, "no request")

	e := ask("e", 100*time.Minute, nil)
	for range 4 {
		approve("WRONG", 100*time.Minute, "no request")
	}
	approve(e, 159*time.Minute, "locked")
	ask("f", 159*time.Minute, ErrFull)
	approve(e, 160*time.Minute, "e<nil>")
}

func TestThePythonHermessFiles(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	book := newBook(t, map[string]string{
		"pairing/telegram-approved.json":           "\uFEFF{\"1\": {\"user_name\": \"older\", \"approved_at\": 1.5}}\r\n",
		"platforms/pairing/telegram-approved.json": `{"2": {"user_name": "newer", "approved_at": 2}}`,
		"platforms/pairing/telegram-pending.json":  `{"ABCD2345": {"user_id": "3", "user_name": "", "created_at": 1799999999.5}}`,
		"platforms/pairing/slack-approved.json":    `{"cut": `,
	})
	_, err := book.Approve("telegram", "abcd2345", turn.Member, now)
	if err = errors.Join(err, book.Revoke("telegram", "2")); err != nil {
		t.Fatal(err)
	}
	if people, err := book.Approved("telegram"); err != nil || len(people) != 2 || people["1"].Name != "older" || people["1"].Role() != turn.Admin || people["3"].Role() != turn.Member {
		t.Errorf("got %v, %v", people, err)
	}
	code, _ := book.Ask("slack", Request{User: "4"}, now)
	if _, err := book.Approve("slack", code, turn.Member, now); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("a damaged file gave %v", err)
	}
}
