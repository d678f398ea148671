// Pointer dragging on the plot, and handles: buttons that move by dragging or with the arrow keys.

import { createElement, getElement } from "../shared/dom.js";
import { formatPosition } from "../shared/format.js";
import { addScaled, isSamePosition, subtractVectors } from "./geometry.js";
import { convertToCssOffsets, getCellSize, getPointerPosition, snapPosition } from "./viewport.js";

const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const MOUSE_DRAG_THRESHOLD_PX = 3;
const TOUCH_DRAG_THRESHOLD_PX = 8;

const plot = getElement("plot");
/** The most recent gesture as { downEvent, isDrag }. It is a drag once the pointer moves beyond the threshold. */
let gesture = null;
let dragListener = null;

/** Returns true if `clickEvent` only ends a drag. A click from the keyboard has a `detail` of 0. */
export const isDragEnd = (clickEvent) => clickEvent.detail > 0 && gesture?.isDrag;

/** Calls `onDrag` with the pointer's displacement from `downEvent`, in data coordinates, until it is released. */
export function startDrag(downEvent, captureElement, onDrag) {
  if (downEvent.button !== 0) return;
  const origin = getPointerPosition(downEvent);
  captureElement.setPointerCapture(downEvent.pointerId);
  dragListener = (event) => onDrag(subtractVectors(getPointerPosition(event), origin));
}

plot.addEventListener("pointerdown", (downEvent) => {
  gesture = { downEvent, isDrag: false };
});
plot.addEventListener("pointermove", (event) => {
  if (event.pointerId !== gesture?.downEvent.pointerId || !event.buttons) return;
  const threshold = event.pointerType === "mouse" ? MOUSE_DRAG_THRESHOLD_PX : TOUCH_DRAG_THRESHOLD_PX;
  const distance = Math.hypot(event.clientX - gesture.downEvent.clientX, event.clientY - gesture.downEvent.clientY);
  if (distance > threshold) gesture.isDrag = true;
  if (gesture.isDrag) dragListener?.(event);
});
plot.addEventListener("lostpointercapture", () => {
  dragListener = null;
});

/** `getPosition()` returns the handle's position, and `onMove(position)` receives each new, snapped position. */
export function createHandle(className, { getPosition, onMove, canDrag = () => true }) {
  const handle = createElement(`button.handle.${className}`);
  const moveHandle = (position) => {
    const snapped = snapPosition(position);
    if (!isSamePosition(snapped, getPosition())) onMove(snapped);
  };
  handle.onpointerdown = (event) => {
    const origin = getPosition();
    handle.focus({ preventScroll: true });
    if (canDrag()) startDrag(event, handle, (displacement) => moveHandle(addScaled(origin, displacement, 1)));
  };
  handle.onkeydown = (event) => {
    const direction = ARROW_DIRECTIONS[event.key];
    if (!direction || event.altKey || event.metaKey) return;
    event.preventDefault();
    const stepSize = getCellSize() * (event.shiftKey ? 0.1 : 0.5);
    moveHandle(addScaled(getPosition(), direction, stepSize));
  };
  return handle;
}

/** Moves `handle` to `position`, and updates its tooltip and accessible name. */
export function positionHandle(handle, name, position) {
  Object.assign(handle.style, convertToCssOffsets(position));
  handle.title = `${name} at ${formatPosition(position)}`;
  handle.ariaLabel = handle.title;
}
