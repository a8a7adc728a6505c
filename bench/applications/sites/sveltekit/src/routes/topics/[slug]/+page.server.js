import content from "../../../../content.json";

export const load = ({ params }) => content.topics.find(({ slug }) => slug == params.slug);
