import type { View } from "../site.js";
import { activity } from "./activity.js";
import { approvals } from "./approvals.js";
import { catalog } from "./catalog.js";
import { handles } from "./handles.js";
import { keys } from "./keys.js";
import { lifetimes } from "./lifetimes.js";

/** In the order of the menu. */
export const VIEWS: readonly View[] = [approvals, handles, activity, catalog, keys, lifetimes];
