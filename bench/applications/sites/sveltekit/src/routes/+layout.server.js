import content from "../../content.json";

export const load = () => ({ topics: content.topics.map(({ slug, title }) => ({ slug, title })) });
