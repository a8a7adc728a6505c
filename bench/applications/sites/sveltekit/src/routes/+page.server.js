import content from "../../content.json";

export const load = () => ({ featured: content.featured });
