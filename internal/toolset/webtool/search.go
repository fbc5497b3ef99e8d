package webtool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/llm/provider"
	"hermes/internal/tool"
	"hermes/internal/tool/fetch"
)

// service is one search API. In path and body, {q} and {n} stand for the query and the number of results.
type service struct {
	name, keyVar, urlVar, baseURL string
	header, scheme                string // of the key
	path, body                    string // with no body, it is a GET
	most                          int
}

func services() []service {
	return []service{
		{"searxng", "", "SEARXNG_URL", "", "", "", "/search?format=json&q={q}", "", 100},
		{"brave", "BRAVE_SEARCH_API_KEY BRAVE_API_KEY", "BRAVE_API_URL", "https://api.search.brave.com", "X-Subscription-Token", "", "/res/v1/web/search?text_decorations=false&count={n}&q={q}", "", 20},
		{"tavily", "TAVILY_API_KEY", "TAVILY_BASE_URL", "https://api.tavily.com", "Authorization", "Bearer ", "/search", `{"query":{q},"max_results":{n}}`, 20},
		{"exa", "EXA_API_KEY", "EXA_BASE_URL", "https://api.exa.ai", "X-Api-Key", "", "/search", `{"query":{q},"numResults":{n},"contents":{"highlights":true}}`, 100},
		{"firecrawl", "FIRECRAWL_API_KEY", "FIRECRAWL_API_URL", "https://api.firecrawl.dev", "Authorization", "Bearer ", "/v2/search", `{"query":{q},"limit":{n}}`, 100},
	}
}

func (s service) key(cfg *config.Config) (key string) {
	for name := range strings.FieldsSeq(s.keyVar) {
		key = cmp.Or(key, cfg.Var(name))
	}
	return key
}

// serviceOf returns the service that the settings name, or else the first that has a key or an address.
// One that is named and unknown has only its name, so that a call can say so.
func serviceOf(cfg *config.Config) (_ service, set bool) {
	named := strings.TrimSuffix(strings.ToLower(cmp.Or(cfg.Web.SearchBackend, cfg.Web.Backend)), "-free")
	for _, s := range services() {
		if s.name == named || named == "" && s.key(cfg)+cfg.Var(s.urlVar) != "" {
			return s, true
		}
	}
	return service{name: named}, named != ""
}

type searchArgs struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty" jsonschema:"5 unless given"`
}

type hit struct {
	URL         string `json:"url"`
	Title       string `json:"title"`
	Description string `json:"description"`
}

type searchResult struct {
	Success   bool   `json:"success"`
	Untrusted string `json:"untrusted"`
	Data      struct {
		Web []hit `json:"web"`
	} `json:"data"`
}

// found is the union of the services' results.
type found struct {
	hit
	Content    string   `json:"content"`
	Highlights []string `json:"highlights"`
}

type searcher struct {
	cfg *config.Config
	service
}

func (s searcher) prepare(_ context.Context, env *tool.Env, args searchArgs) (tool.Call, error) {
	switch {
	case strings.TrimSpace(args.Query) == "" || args.Limit < 0:
		return tool.Call{}, errors.New("give a query, and a limit from 1")
	case s.path == "":
		return tool.Call{}, fmt.Errorf("web.search_backend is %q; the user can set it to searxng, brave, tavily, exa or firecrawl", s.name)
	case s.key(s.cfg)+s.cfg.Var(s.urlVar) == "":
		return tool.Call{}, fmt.Errorf("searching with %s needs %s in .env", s.name, strings.Fields(s.keyVar + " " + s.urlVar)[0])
	}
	guard, err := fetch.GuardFor(s.cfg, env.Caller)
	return tool.Call{Summary: args.Query, Effects: []tool.Effect{{Kind: tool.Fetch, Target: s.name}}, Run: func(ctx context.Context) (any, error) {
		limit := min(cmp.Or(args.Limit, 5), s.most)
		all, err := s.ask(ctx, args.Query, limit)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		result := searchResult{Success: true, Untrusted: untrusted}
		result.Data.Web = []hit{}
		for _, f := range all {
			if target, err := url.Parse(f.URL); err == nil && !guard.Blocks(target) && len(result.Data.Web) < limit {
				words := html.UnescapeString(cmp.Or(f.Description, f.Content, strings.Join(f.Highlights, " … ")))
				result.Data.Web = append(result.Data.Web, hit{f.URL, quote.OneLine(html.UnescapeString(f.Title), 200), quote.OneLine(words, 500)})
			}
		}
		return result, nil
	}}, err
}

func (s searcher) ask(ctx context.Context, query string, limit int) ([]found, error) {
	quoted, _ := json.Marshal(query) // a string always encodes
	fill := func(template, query string) string {
		return strings.NewReplacer("{q}", query, "{n}", fmt.Sprint(limit)).Replace(template)
	}
	base := strings.TrimSuffix(strings.TrimRight(cmp.Or(s.cfg.Var(s.urlVar), s.baseURL), "/"), "/search")
	method := map[bool]string{true: http.MethodGet, false: http.MethodPost}[s.body == ""]
	request, err := http.NewRequestWithContext(ctx, method, base+fill(s.path, url.QueryEscape(query)), strings.NewReader(fill(s.body, string(quoted))))
	if err != nil {
		return nil, fmt.Errorf("%s is not an address", s.urlVar)
	}
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	if key := s.key(s.cfg); key != "" {
		request.Header.Set(s.header, s.scheme+key)
	}
	body, err := provider.Call(s.cfg, s.cfg.Web.Proxy, request)
	if err != nil && s.name == "searxng" && strings.Contains(err.Error(), "403") {
		return nil, fmt.Errorf("%w; its settings.yml must list json under search.formats", err)
	} else if err != nil {
		return nil, err
	}
	var reply struct {
		Results []found
		Web     struct{ Results []found }
		Data    struct{ Web []found }
		Down    [][]string `json:"unresponsive_engines"`
	}
	if err := json.Unmarshal(body, &reply); err != nil {
		return nil, fmt.Errorf("its reply is not a list of results: %w", err)
	}
	all := slices.Concat(reply.Results, reply.Web.Results, reply.Data.Web)
	if len(all) == 0 && len(reply.Down) > 0 {
		return nil, fmt.Errorf("it found nothing, and these engines failed: %v", reply.Down)
	}
	return all, nil
}
