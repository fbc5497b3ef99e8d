package advisory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/llm/provider"
)

const timeout = 15 * time.Second

// Advisory is a known flaw in a package.
type Advisory struct {
	ID      string
	Package Package
}

type query struct {
	Package struct {
		Name      string `json:"name"`
		Ecosystem string `json:"ecosystem"`
	} `json:"package"`
	Version   string `json:"version,omitempty"`
	PageToken string `json:"page_token,omitempty"`

	about Package
}

// Ask returns the advisories for some packages, and remembers them for Open. Without a version, only malware counts:
// the rest would be every flaw that the package ever had.
func Ask(ctx context.Context, cfg *config.Config, packages []Package) (found []Advisory, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	queries := make([]query, len(packages))
	for i, p := range packages {
		q := &queries[i]
		q.Package.Name, q.Package.Ecosystem, q.Version, q.about = p.Name, p.Ecosystem, p.Version, p
	}
	for len(queries) > 0 {
		results, err := send(ctx, cfg, queries)
		if err != nil {
			return nil, err
		}
		var unfinished []query
		for i, result := range results {
			q := queries[i]
			for _, flaw := range result.Vulns {
				if q.Version != "" || strings.HasPrefix(flaw.ID, "MAL-") {
					found = append(found, Advisory{flaw.ID, q.about})
				}
			}
			if q.PageToken = result.Next; q.PageToken != "" {
				unfinished = append(unfinished, q)
			}
		}
		queries = unfinished
	}
	data, _ := json.Marshal(found) // only strings
	// In a home that cannot be written, the report stands even so.
	_, _ = os.MkdirAll(filepath.Dir(notePath(cfg)), 0o700), os.WriteFile(notePath(cfg), data, 0o600)
	return found, nil
}

type result struct {
	Vulns []struct{ ID string }
	Next  string `json:"next_page_token"`
}

func send(ctx context.Context, cfg *config.Config, queries []query) ([]result, error) {
	body, _ := json.Marshal(struct { // only strings
		Queries []query `json:"queries"`
	}{queries})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(cfg.Security.OSVURL, "/")+"/v1/querybatch", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	var answer struct{ Results []result }
	data, err := provider.Download(cfg, request, 16<<20)
	if err = cmp.Or(err, json.Unmarshal(data, &answer)); err == nil && len(answer.Results) != len(queries) {
		err = errors.New("its answer does not cover every package")
	}
	return answer.Results, err
}

func notePath(cfg *config.Config) string { return cfg.Home.Path("cache", "advisories.json") }

// Acked reports whether the user has silenced an advisory.
func (a Advisory) Acked(cfg *config.Config) bool {
	return slices.ContainsFunc(cfg.Security.AckedAdvisories, func(id string) bool { return strings.EqualFold(strings.TrimSpace(id), a.ID) })
}

// Open returns what Ask last found, less what has been silenced, upgraded or removed since. It calls nothing.
func Open(cfg *config.Config) (open []Advisory) {
	data, _ := os.ReadFile(notePath(cfg)) // nobody may have asked
	if json.Unmarshal(data, &open) != nil || len(open) == 0 {
		return nil
	}
	packages, _ := Packages(cfg)
	return slices.DeleteFunc(open, func(a Advisory) bool { return a.Acked(cfg) || !slices.Contains(packages, a.Package) })
}

// Reminder is the one line for a start, or "".
func Reminder(cfg *config.Config) string {
	open := Open(cfg)
	if len(open) == 0 {
		return ""
	}
	return fmt.Sprintf("security advisories are open: %d, such as %s for %s; see `hermes -p %s doctor`", len(open), open[0].ID, open[0].Package, cfg.Home.Profile)
}
