package browsertool

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"hermes/internal/tool/cdp"
)

// on calls a function of a page's script with an element as this.
func (b *browser) on(ctx context.Context, e *element, function string, args ...any) (string, error) {
	var resolved struct{ Object value }
	err := b.conn.Call(ctx, e.session, "DOM.resolveNode", cdp.Params{"backendNodeId": e.node}, &resolved)
	if _, gone := errors.AsType[*cdp.Error](err); gone {
		return "", errors.New("that element has left the page; take a new browser_snapshot")
	} else if err != nil {
		return "", err
	}
	arguments := []cdp.Params{}
	for _, arg := range args {
		arguments = append(arguments, cdp.Params{"value": arg})
	}
	result, err := b.script(ctx, e.session, "Runtime.callFunctionOn", cdp.Params{"objectId": resolved.Object.ObjectID, "arguments": arguments, "functionDeclaration": `async function (...args) {
		if (!this.isConnected) throw "that element has left the page; take a new browser_snapshot"
		if (this.matches(":disabled")) throw "that element is disabled"
		return (` + function + `).apply(this, args)
	}`})
	return result.String(), err
}

// box returns an element's corners, clockwise from the top left, in the coordinates of the tab.
func (b *browser) box(ctx context.Context, e *element) (quad [8]float64, _ error) {
	var answer struct{ Quads [][8]float64 }
	if err := b.conn.Call(ctx, e.session, "DOM.getContentQuads", cdp.Params{"backendNodeId": e.node}, &answer); err != nil {
		return quad, err
	} else if len(answer.Quads) == 0 {
		return quad, errors.New("that element is not visible")
	}
	quad = answer.Quads[0]
	for frame := e.frame; frame != nil; frame = frame.frame {
		var owner struct{ Model struct{ Content [8]float64 } }
		if err := b.conn.Call(ctx, frame.session, "DOM.getBoxModel", cdp.Params{"backendNodeId": frame.node}, &owner); err != nil {
			return quad, err
		}
		for i := range quad {
			quad[i] += owner.Model.Content[i%2]
		}
	}
	return quad, nil
}

func (b *browser) corner(ctx context.Context, e *element) (x, y float64, err error) {
	quad, err := b.box(ctx, e)
	return quad[0], quad[1], err
}

const choose = `const choose = option => {
	option.selected = !(option.closest("select").multiple && option.selected)
	for (const type of ["input", "change"]) option.closest("select").dispatchEvent(new Event(type, {bubbles: true}))
	return "done"
}
`

// aimScript does by script what a mouse cannot do in a browser with no window, and refuses a click that would land on something else.
const aimScript = `async function () {` + choose + `
	if (this.matches("select option")) return choose(this)
	if (this.matches("select")) throw "click one of the list's options, or give its text to browser_type"
	this.scrollIntoView({block: "center", inline: "center", behavior: "instant"})
	await new Promise(drawn => { requestAnimationFrame(() => requestAnimationFrame(drawn)); setTimeout(drawn, 500) })
	const box = this.getClientRects()[0]
	const top = box && this.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2)
	if (top && (this.contains(top) || top.closest("label")?.control == this)) return "mouse"
	if (!top || top.contains(this) || this.labels?.length && this.matches("[type=checkbox], [type=radio]")) return this.click(), "done"
	throw "that element is covered by <" + top.localName + "> " + top.textContent.trim().slice(0, 100) + "; deal with that first"
}`

func (b *browser) click(ctx context.Context, t *tab, e *element) error {
	if how, err := b.on(ctx, e, aimScript); err != nil || how == "done" {
		return err
	}
	quad, err := b.box(ctx, e)
	for _, kind := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		params := cdp.Params{"type": kind, "x": (quad[0] + quad[4]) / 2, "y": (quad[1] + quad[5]) / 2}
		if kind != "mouseMoved" {
			params["button"], params["clickCount"] = "left", 1
		}
		if err == nil {
			err = b.conn.Call(ctx, t.session, "Input.dispatchMouseEvent", params, nil)
		}
	}
	return err
}

// fieldScript selects what a field holds, so that typing replaces it. It sets those that take no typing.
const fieldScript = `function (text) {` + choose + `
	if (this.matches("select")) {
		const option = [...this.options].find(o => !o.disabled && [o.label, o.value].some(name => name.trim().toLowerCase() == text.trim().toLowerCase()))
		if (!option) throw "the list has no such option"
		return choose(option)
	}
	if (this.readOnly || !this.isContentEditable && !this.matches("textarea, input:not([type=checkbox], [type=radio], [type=file], [type=submit], [type=button])"))
		throw "that element takes no text"
	this.focus()
	if (/^(date|time|month|week|color|range)/.test(this.type ?? "")) {
		Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(this, text)
		if (text && !this.value) throw "a field of type " + this.type + " takes its value as in 2031-12-24T18:30"
		for (const type of ["input", "change"]) this.dispatchEvent(new Event(type, {bubbles: true}))
		return "done"
	}
	if (this.getRootNode().activeElement != this) throw "that element cannot take the focus"
	this.isContentEditable ? getSelection().selectAllChildren(this) : this.select()
}`

func (b *browser) typeInto(ctx context.Context, t *tab, e *element, text string) error {
	if how, err := b.on(ctx, e, fieldScript, text); err != nil || how == "done" {
		return err
	} else if text == "" {
		return b.press(ctx, t, "Backspace")
	}
	return b.conn.Call(ctx, e.session, "Input.insertText", cdp.Params{"text": text}, nil)
}

// press takes a key such as Enter, a or Control+a.
func (b *browser) press(ctx context.Context, t *tab, chord string) error {
	const shift = 8
	key, modifiers := chord, 0
	for name, rest, _ := strings.Cut(key, "+"); name != "" && rest != ""; name, rest, _ = strings.Cut(key, "+") {
		bit, known := map[string]int{"alt": 1, "control": 2, "ctrl": 2, "meta": 4, "shift": shift}[strings.ToLower(name)]
		if !known {
			return fmt.Errorf("%q is none of Control, Shift, Alt and Meta", name)
		}
		key, modifiers = rest, modifiers|bit
	}
	params := cdp.Params{"type": "keyDown", "modifiers": modifiers}
	for name, code := range map[string]int{
		"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, "Space": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
	} {
		if strings.EqualFold(name, key) {
			key, params["code"], params["windowsVirtualKeyCode"] = strings.Replace(name, "Space", " ", 1), name, code
		}
	}
	letters := []rune(strings.Replace(key, "Enter", "\r", 1))
	if len(letters) == 1 && modifiers&^shift == 0 {
		params["text"] = string(letters)
	}
	if params["key"] = key; params["code"] == nil && len(letters) != 1 {
		return fmt.Errorf("there is no key %q; give one character, or a name such as Enter, Tab, Escape or ArrowDown", key)
	} else if upper := unicode.ToUpper(letters[0]); params["code"] == nil && ('A' <= upper && upper <= 'Z' || '0' <= upper && upper <= '9') {
		params["windowsVirtualKeyCode"] = upper
	}
	if err := b.conn.Call(ctx, t.session, "Input.dispatchKeyEvent", params, nil); err != nil {
		return err
	}
	params["type"] = "keyUp"
	return b.conn.Call(ctx, t.session, "Input.dispatchKeyEvent", params, nil)
}
