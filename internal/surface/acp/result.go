package acp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

// result is the parts of tools' results that read better than their JSON.
type result struct {
	Output, Content *string
	Error           string
	ExitCode        int `json:"exit_code"`
	Todos           []struct{ Content, Status string }
}

func readResult(text string) (r result) {
	_ = json.NewDecoder(strings.NewReader(text)).Decode(&r) // what does not fit is shown as it is
	return r
}

func (r result) text(raw string) string {
	if text := cmp.Or(r.Output, r.Content); text != nil {
		return *text
	}
	if r.Error != "" || r.Todos != nil {
		return ""
	}
	return raw
}

func (r result) failure() string {
	if r.Error == "" && r.ExitCode != 0 {
		return fmt.Sprint("exit ", r.ExitCode)
	}
	return r.Error
}

func (r result) plan() sdk.SessionUpdate {
	entries := []sdk.PlanEntry{}
	for _, todo := range r.Todos {
		if todo.Status != "cancelled" { // the other three have the protocol's names
			entries = append(entries, sdk.PlanEntry{Content: todo.Content, Priority: sdk.PlanEntryPriorityMedium, Status: sdk.PlanEntryStatus(todo.Status)})
		}
	}
	return sdk.UpdatePlan(entries...)
}

// summarise stands in for the summary of a stored call, which is not kept.
func summarise(arguments string) string {
	var args struct{ Command, Pattern, Path, Query, Name string }
	_ = json.Unmarshal([]byte(arguments), &args) // a call with none of these has no summary
	return cmp.Or(args.Command, args.Pattern, args.Path, args.Query, args.Name)
}
