export { routeRowChange } from "./routed-change.js";
