package computertool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"hermes/internal/guard/quote"
)

// desktop is one caller's driver, and the window that they last captured.
type desktop struct {
	Driver
	window   window
	snapshot string // the driver's id of that capture
	tree     string
}

type window struct {
	App   string `json:"app_name"`
	Title string `json:"title"`
	PID   int    `json:"pid"`
	ID    int64  `json:"window_id"`
	Depth int    `json:"z_index"` // the highest is in front
}

// input is the arguments of the driver's tools.
type input struct {
	PID         int      `json:"pid,omitempty"`
	Window      int64    `json:"window_id,omitempty"`
	OnScreen    bool     `json:"on_screen_only,omitempty"`
	Screenshot  *bool    `json:"include_screenshot,omitempty"`
	MaxElements int      `json:"max_elements,omitempty"`
	Patience    int      `json:"timeout_ms,omitempty"`
	Token       string   `json:"element_token,omitempty"`
	X           *float64 `json:"x,omitempty"`
	Y           *float64 `json:"y,omitempty"`
	FromX       *float64 `json:"from_x,omitempty"`
	FromY       *float64 `json:"from_y,omitempty"`
	ToX         *float64 `json:"to_x,omitempty"`
	ToY         *float64 `json:"to_y,omitempty"`
	Button      string   `json:"button,omitempty"`
	Modifier    []string `json:"modifier,omitempty"`
	Direction   string   `json:"direction,omitempty"`
	Amount      int      `json:"amount,omitempty"`
	Text        string   `json:"text,omitempty"`
	Key         string   `json:"key,omitempty"`
	Keys        []string `json:"keys,omitempty"`
	Value       *string  `json:"value,omitempty"`
	Delivery    string   `json:"delivery_mode,omitempty"`
}

// call returns the words and the picture of an answer, and decodes its structured part into result.
func (d *desktop) call(ctx context.Context, method string, in input, result any) (text string, picture []byte, _ error) {
	answer, err := d.Call(ctx, method, in)
	if err != nil {
		return "", nil, err
	}
	for _, content := range answer.Content {
		switch content := content.(type) {
		case *mcp.TextContent:
			text += content.Text + "\n"
		case *mcp.ImageContent:
			picture = content.Data
		}
	}
	data, _ := json.Marshal(answer.StructuredContent) // it was decoded from JSON
	return strings.TrimSpace(text), picture, json.Unmarshal(data, result)
}

// windows lists those that a names, or all, from the front.
func (d *desktop) windows(ctx context.Context, a args) ([]window, error) {
	listed := struct{ Windows []window }{[]window{}}
	_, _, err := d.call(ctx, "list_windows", input{OnScreen: !a.namesWindow()}, &listed)
	slices.SortStableFunc(listed.Windows, func(a, b window) int { return cmp.Compare(b.Depth, a.Depth) })
	return slices.DeleteFunc(listed.Windows, func(w window) bool { return !a.names(w) }), err
}

func (a args) names(w window) bool {
	return strings.Contains(strings.ToLower(w.App+"\n"+w.Title), strings.ToLower(a.App)) && cmp.Or(a.PID, w.PID) == w.PID && cmp.Or(a.Window, w.ID) == w.ID
}

// choose turns to the window that a names. If it names none, that is the last one, or else the one in front.
func (d *desktop) choose(ctx context.Context, a args) error {
	if !a.namesWindow() && d.window.ID != 0 {
		return nil
	}
	windows, err := d.windows(ctx, a)
	if err != nil || len(windows) == 0 {
		return cmp.Or(err, errors.New("there is no such window; list_windows shows them"))
	}
	if windows[0].ID != d.window.ID {
		d.snapshot, d.tree = "", ""
	}
	d.window = windows[0]
	return nil
}

func (d *desktop) capture(ctx context.Context, a args) ([]byte, error) {
	if err := d.choose(ctx, a); err != nil {
		return nil, err
	}
	var state struct {
		Snapshot  string `json:"snapshot_id"`
		Tree      string `json:"tree_markdown"`
		Truncated bool   `json:"truncated"`
	}
	in := input{PID: d.window.PID, Window: d.window.ID, Screenshot: new(a.Mode != "ax"), MaxElements: a.MaxElements, Patience: 10_000}
	text, picture, err := d.call(ctx, "get_window_state", in, &state)
	if d.snapshot, d.tree = state.Snapshot, cmp.Or(state.Tree, text); state.Truncated {
		d.tree += "\n(There are more; raise max_elements.)"
	}
	return picture, err
}

// describe tells the person who is asked where an action would land.
func (d *desktop) describe(element *int) string {
	text := fmt.Sprintf("%s “%s”", quote.OneLine(d.window.App, 60), quote.OneLine(d.window.Title, 100))
	for line := range strings.Lines(d.tree) {
		if element != nil && strings.HasPrefix(strings.TrimLeft(line, " -"), fmt.Sprintf("[%d] ", *element)) {
			return text + ", on " + quote.OneLine(strings.TrimLeft(line, " -"), 200)
		}
	}
	return text
}

// plan turns an action into one of the driver's. It goes only to the window that was captured, which is the one that is asked about.
func (d *desktop) plan(a args) (method string, in input, _ error) {
	needs := func(given bool, what string) error {
		if given {
			return nil
		}
		return fmt.Errorf("%s takes %s", a.Action, what)
	}
	var err error
	in = input{PID: d.window.PID, Window: d.window.ID, Delivery: a.Delivery}
	placed := a.Element != nil || len(a.Coordinate) == 2
	if a.Element != nil {
		in.Token = fmt.Sprintf("%s:%d", d.snapshot, *a.Element)
	} else if placed {
		in.X, in.Y = &a.Coordinate[0], &a.Coordinate[1]
	}
	switch method = a.Action; a.Action {
	case "focus_app":
		return "bring_to_front", input{}, needs(a.namesWindow() || d.window.ID != 0, "app or window_id")
	case "click", "right_click", "middle_click":
		if method, in.Button, in.Modifier = "click", a.Button, a.Modifiers; a.Action != "click" {
			in.Button = strings.TrimSuffix(a.Action, "_click")
		}
		fallthrough
	case "double_click":
		err = needs(placed, "element or coordinate")
	case "drag":
		if err = needs(len(a.From) == 2 && len(a.To) == 2, "from_coordinate and to_coordinate"); err == nil {
			in.FromX, in.FromY, in.ToX, in.ToY, in.Button, in.Modifier = &a.From[0], &a.From[1], &a.To[0], &a.To[1], a.Button, a.Modifiers
		}
	case "scroll":
		in.Direction, in.Amount, err = a.Direction, a.Amount, needs(a.Direction != "", "direction")
	case "type":
		method, in.Text, err = "type_text", a.Text, needs(a.Text != "", "text")
	case "set_value":
		in.Value, err = a.Value, needs(a.Element != nil && a.Value != nil, "element and value")
	case "key":
		method, in.Key, err = "press_key", a.Keys, needs(a.Keys != "", "keys")
		if keys := slices.Concat(a.Modifiers, strings.Split(strings.ToLower(strings.ReplaceAll(a.Keys, " ", "")), "+")); len(keys) > 1 && a.Keys != "+" {
			method, in.Key, in.Keys = "hotkey", "", keys
		}
	default:
		return "", in, fmt.Errorf("there is no action %q", a.Action)
	}
	if d.window.ID == 0 || !a.names(d.window) || a.Element != nil && d.snapshot == "" {
		err = errors.New("capture that window first")
	}
	return method, in, err
}

func (d *desktop) act(ctx context.Context, a args, method string, in input) (string, error) {
	if a.Action == "focus_app" {
		if err := d.choose(ctx, a); err != nil {
			return "", err
		}
		in.PID, in.Window = d.window.PID, d.window.ID
	}
	text, _, err := d.call(ctx, method, in, &struct{}{})
	return text, err
}
