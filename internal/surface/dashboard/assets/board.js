// Moving kanban cards: by their menus, or by dragging with a mouse or a pen.
"use strict";

function move(mover, to) {
	const why = to === "blocked" ? prompt(mover.dataset.why) : "";
	mover.open = false;
	if (why !== null) htmx.ajax("post", mover.dataset.url, { source: mover, values: { to, why } });
}

document.addEventListener("click", ({ target }) => {
	if (!target.matches(".mover [data-to]")) return;
	const mover = target.closest(".mover");
	$("summary", mover).focus();
	move(mover, target.dataset.to);
});

document.addEventListener("pointerdown", (down) => {
	const card = down.target.closest(".task");
	if (!card || down.button !== 0 || down.pointerType === "touch" || down.target.closest(".mover")) return;
	const drag = new AbortController();
	const listen = (type, handle) => document.addEventListener(type, handle, { signal: drag.signal });
	const [board, home] = [card.closest(".board"), card.closest(".column")];
	let ghost;
	const end = () => {
		drag.abort();
		ghost?.remove();
		for (const marked of $$(".dragged, .over")) marked.classList.remove("dragged", "over");
	};
	listen("pointermove", ({ clientX: x, clientY: y }) => {
		if (!ghost && Math.hypot(x - down.clientX, y - down.clientY) < 6) return;
		if (!ghost) {
			const { left, top, width } = card.getBoundingClientRect();
			ghost = Object.assign(document.body.appendChild(card.cloneNode(true)), { id: "", className: "task ghost" });
			Object.assign(ghost.style, { left: left + "px", top: top + "px", width: width + "px" });
			card.classList.add("dragged");
		}
		ghost.style.translate = `${x - down.clientX}px ${y - down.clientY}px`;
		const { left, right } = board.getBoundingClientRect();
		board.scrollLeft += x > right - 30 ? 20 : x < left + 30 ? -20 : 0;
		const over = document.elementFromPoint(x, y)?.closest(".column");
		for (const column of board.children) column.classList.toggle("over", column === over && column !== home);
	});
	listen("pointerup", () => {
		const to = $(".over")?.dataset.status;
		if (ghost) { // the release is no click on the card's link
			const swallow = (click) => click.preventDefault();
			addEventListener("click", swallow, true);
			setTimeout(() => removeEventListener("click", swallow, true));
		}
		end();
		if (to) move($(`#${CSS.escape(card.id)} .mover`), to);
	});
	listen("pointercancel", end);
	listen("keydown", ({ key }) => key === "Escape" && end());
});
