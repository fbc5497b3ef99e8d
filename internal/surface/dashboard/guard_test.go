package dashboard

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"hermes/internal/config"
)

func TestRefusal(t *testing.T) {
	const local, everywhere = "127.0.0.1:9119", "0.0.0.0:9119"
	plain := config.Dashboard{}
	locked := config.Dashboard{BasicAuth: config.DashboardAuth{Password: "long enough"}}
	public := config.Dashboard{PublicURL: "https://hermes.example.org/", BasicAuth: locked.BasicAuth}
	for _, c := range []struct {
		address  string
		settings config.Dashboard
		request  string // the method, the host, and headers as NAME=VALUE
		refused  string
	}{
		{local, plain, "POST 127.0.0.1:9119 Origin=http://127.0.0.1:9119 Sec-Fetch-Site=same-origin", ""},
		{local, plain, "POST LOCALHOST:8000 Origin=http://localhost:8000", ""},
		{local, plain, "GET [::1]:8000", ""},
		{local, plain, "GET localhost Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", ""},
		{local, plain, "GET localhost Sec-Fetch-Site=same-site Sec-Fetch-Dest=image", "another site"},
		{local, plain, "POST localhost Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document", "another site"},
		{local, plain, "POST localhost:9119 Origin=http://localhost:3000", "another site"},
		{local, plain, "POST localhost Origin=null", "another site"},
		{local, plain, "GET localhost.example.org", "under this name"},
		{local, locked, "GET 192.0.2.1:9119", "under this name"},
		{local, plain, "GET 127.0.0.1:9119 X-Forwarded-For=192.0.2.1", "needs a password"},
		{local, config.Dashboard{PublicURL: public.PublicURL}, "GET hermes.example.org", "needs a password"},
		{local, public, "POST hermes.example.org Origin=https://hermes.example.org", ""},
		{local, public, "POST 127.0.0.1:9119 Origin=https://hermes.example.org", ""},
		{local, public, "POST hermes.example.org Origin=https://other.example.org", "another site"},
		{local, public, "POST hermes.example.org Origin=http://hermes.example.org", "another site"},
		{everywhere, locked, "GET 192.0.2.1:9119", ""},
		{everywhere, locked, "GET rebound.example.org:9119", "under this name"},
		{everywhere, plain, "GET 127.0.0.1:9119", "needs a password"}, // it was removed after the start
	} {
		words := strings.Fields(c.request)
		r := &http.Request{Method: words[0], Host: words[1], Header: http.Header{}}
		for _, header := range words[2:] {
			name, value, _ := strings.Cut(header, "=")
			r.Header.Set(name, value)
		}
		if got := refusal(r, c.address, c.settings); !strings.Contains(got, c.refused) || (got == "") != (c.refused == "") {
			t.Errorf("%s at %s: got %q, want %q", c.request, c.address, got, c.refused)
		}
	}
}

func TestAttemptsAreLimited(t *testing.T) {
	var a attempts
	now := time.Now()
	let := func(from func(int) string) (count int) {
		for i := range 100 {
			if a.take(from(i), now) == 0 {
				count++
			}
		}
		return count
	}
	one := func(int) string { return "one" }
	if each, all := let(one), let(strconv.Itoa); each != attemptsEach || each+all != attemptsAll {
		t.Errorf("%d from one address, and %d from the others", each, all)
	}
	if now = now.Add(time.Minute); let(one) != attemptsEach {
		t.Error("a minute later there is no room")
	}
}

func TestLinksExpire(t *testing.T) {
	home := config.Home{Root: t.TempDir(), Profile: config.DefaultProfile}
	home.Dir = home.Root
	s := New(home, Options{})
	once, err := Link(home, "127.0.0.1:9119", true)
	if err = errors.Join(err, s.passes.add(linkName("old"), pass{Expires: time.Now().Add(-time.Second)})); err != nil {
		t.Fatal(err)
	}
	var got []int
	for _, link := range []string{"/login?token=old", once, once} {
		w := httptest.NewRecorder()
		s.routes().ServeHTTP(w, httptest.NewRequest(http.MethodGet, link, nil))
		got = append(got, w.Code)
	}
	if want := []int{401, 303, 401}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
