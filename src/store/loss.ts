/** Holds the time, by the store's clock, at which the store was last found to have lost data. */
export const LOST_KEY = "lost";
