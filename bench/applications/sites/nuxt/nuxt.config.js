export default defineNuxtConfig({ compatibilityDate: "latest", telemetry: false, css: ["~~/public/site.css"] });
