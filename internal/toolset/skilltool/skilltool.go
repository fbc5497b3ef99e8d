// Package skilltool lets the model find, read and improve skills.
package skilltool

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/store/skills"
	"hermes/internal/tool"
)

var (
	//go:embed skill_view.md
	viewDescription string
	//go:embed skills_list.md
	listDescription string
	//go:embed skill_manage.md
	manageDescription string
)

// View is the name of the tool that loads a skill.
const View = "skill_view"

const maxListed = 100

type toolset struct {
	library skills.Library
	cfg     *config.Config
}

// Tools returns skill_view, skills_list and skill_manage.
func Tools(cfg *config.Config) []tool.Tool {
	t := toolset{skills.NewLibrary(cfg), cfg}
	list, manage := tool.New("skills", "skills_list", listDescription, t.list), tool.New("skills", "skill_manage", manageDescription, t.manage)
	list.OnDemand, manage.OnDemand = true, true
	return []tool.Tool{tool.New("skills", View, viewDescription, t.view), list, manage}
}

type listArgs struct {
	Category string `json:"category,omitempty"`
	Query    string `json:"query,omitempty" jsonschema:"words that its name or description holds"`
}

type listed struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Category    string `json:"category,omitempty"`
}

type listResult struct {
	Skills []listed `json:"skills"`
	Count  int      `json:"count"`
	Hint   string   `json:"hint,omitempty"`
}

func (t toolset) list(_ context.Context, env *tool.Env, args listArgs) (tool.Call, error) {
	return tool.Call{Summary: strings.TrimSpace(args.Category + " " + args.Query), Run: func(ctx context.Context) (any, error) {
		facts, err := env.Shell.Host().Facts(ctx)
		usable, _ := t.library.For(skills.Audience{Surface: env.Caller.Surface, OS: facts.OS, Has: env.Tools().Has})
		result := listResult{Skills: []listed{}}
		for _, skill := range usable {
			lacks := func(word string) bool {
				return !strings.Contains(strings.ToLower(skill.Name+" "+skill.Description), word)
			}
			if args.Category != "" && !strings.HasPrefix(skill.Category+"/", args.Category+"/") || slices.ContainsFunc(strings.Fields(strings.ToLower(args.Query)), lacks) {
				continue
			}
			if result.Count++; result.Count > maxListed {
				result.Hint = "There are more; narrow the list with query or category."
			} else {
				result.Skills = append(result.Skills, listed{skill.Name, skill.Description, skill.Category})
			}
		}
		return result, err
	}}, nil
}
