import "./live.js";
import "./output.js";
import "./orders.js";
import "./keys.js";
