import type { View } from "../site.js";
import { activity } from "./activity.js";
import { approvals } from "./approvals.js";
import { handles } from "./handles.js";

/** In the order of the menu. */
export const VIEWS: readonly View[] = [approvals, handles, activity];
