import content from "../../../../content.json";

export const load = ({ params }) => content.articles.find(({ slug }) => slug == params.slug);
